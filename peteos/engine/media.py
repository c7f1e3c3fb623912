"""Carries the media of tool results to the model.

A tool's message can hold only text, and nothing may come between a reply's results. So media wait,
and follow the last result as user messages.
"""

from msgspec.structs import replace

from peteos.conversation import ContentPart, Message, ToolCall
from peteos.conversation.media import check_together
from peteos.engine.controller import Outcome
from peteos.engine.runner import Runner


def hold_media(run: Runner, span: str, call: ToolCall, outcome: Outcome) -> Outcome:
    """Keep a call's media for later. If they do not fit, the outcome that is returned says so."""
    held = [part for _, message in run.media for part in message.content_parts]
    try:
        urls = [part.url for part in (*held, *outcome.media) if part.type != "text"]
        check_together(urls, "one reply's calls")
    except ValueError as error:
        refusal = ValueError(f"{call.name} ran, but its media were left out. {error}")
        return replace(outcome, status="error", text=f"Error: {refusal}\n{outcome.text}", value=refusal)
    named = " ".join(part.summary for part in outcome.media)
    of = f"{call.name} ({call.id})" if call.id else call.name
    heading = ContentPart("text", f"Part of the result of {of}, not a message from the user: {named}")
    run.media.append((span, Message("user", (heading, *outcome.media))))
    return outcome


def add_media(run: Runner) -> None:
    held, run.media = run.media, []
    for span, message in held:
        run.add(message, "media", span)
