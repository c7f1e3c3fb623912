"""A team three levels deep: an editor asks analysts, who share one librarian."""

import asyncio
from dataclasses import dataclass

from peteos import AgenticObject, Error, Runner, agentic_object, tool

NOTES = {
    "cost-1": "The depot's solar roof would cost 90,000 and save 15,000 a year.",
    "risk-1": "The roof's beams were last surveyed twenty years ago.",
}


@dataclass
class Brief:
    advice: str
    sources: list[str]


@agentic_object(max_steps=5)
class Librarian(AgenticObject):
    """You find notes in the archive, and quote them with their ids."""

    @tool
    def search(self, query: str) -> dict[str, str]:
        """The notes whose id or text holds any word of the query."""
        words = query.lower().split()
        return {key: text for key, text in NOTES.items() if any(w in f"{key} {text}".lower() for w in words)}


@agentic_object(invoke_sub_agents=True, max_steps=5)
class Analyst(AgenticObject):
    """You study one side of a question. Get your facts from the librarian."""

    def __init__(self, librarian: Librarian) -> None:
        self.librarian = librarian


@agentic_object(invoke_sub_agents=True, max_steps=5)
class Editor(AgenticObject):
    """You write a short brief from your analysts' findings."""

    def __init__(self) -> None:
        librarian = Librarian()
        self.analysts = {side: Analyst(librarian) for side in ("cost", "risk")}

    @tool
    async def ask_everyone(self, question: str, runner: Runner) -> dict[str, str]:
        """Put a question to all the analysts at once."""
        asked = (self.invoke(one, f"{question} Study the {side}.") for side, one in self.analysts.items())
        findings = await asyncio.gather(*asked)
        if runner:
            await runner.queue_message("Name the notes that you rely on.")
        return {
            side: f"No finding: {found.message}" if isinstance(found, Error) else found
            for side, found in zip(self.analysts, findings, strict=True)
        }


if __name__ == "__main__":
    print(asyncio.run(Editor().invoke_agent("Should the depot get a solar roof?", Brief)))
