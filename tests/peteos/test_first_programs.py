"""The ways in which a first program is written, by the import paths that it would use."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from peteos import AgenticObject, Runner, tool
from peteos.conversation import ContentPart, Message
from peteos.persona.role import Role
from peteos.persona.rolemanager import RoleManager
from peteos.testing import ScriptedModel, calls, says
from tests.support.wire import WireServer, answer


class Reader(AgenticObject):
    """You read scans."""

    @tool
    async def scan(self, page: str, runner: Runner) -> str:
        """Read a page."""
        parts = [ContentPart.create_text(f"{page} is blurred.")]
        await runner.queue_message(Message.create(role="user", content_parts=parts))
        return "Asked again."


async def test_unusual_text_survives_a_prompt_a_call_a_queued_message_and_the_answer():
    text = "\0\u2028é\U0001f469\u200d\U0001f4bb\r\n\ufeff"
    with ScriptedModel(calls("scan", page=text), says(text)) as model:
        assert await Reader().invoke_agent(text) == text
    sent = [message.text for message in model.requests[1].messages[1:]]
    assert sent == [text, "", "Asked again.", f"{text} is blurred."]


async def test_a_role_with_only_a_name_and_a_pattern_chooses_the_model():
    RoleManager.register_role(Role(name="Reader", model="small-.*"))
    with WireServer([answer("ok")]) as server, server.configured(models=["large-1", "small-1"]):
        await Reader().invoke_agent("Go.")
    assert server.requests[0]["model"] == "small-1"


def test_a_script_also_serves_plain_threads():
    with ScriptedModel(says("ok")), ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, Reader().invoke_agent("Go.")).result() == "ok"
