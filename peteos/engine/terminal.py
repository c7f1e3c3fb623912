"""An approver that asks on the terminal."""

import asyncio
import json
import queue
import sys
import threading
from concurrent.futures import Future
from functools import cache

from peteos.engine.approval import ApprovalRequest, Decision

_Question = tuple[str, "Future[str | None]"]


async def ask_in_terminal(request: ApprovalRequest) -> Decision:
    """Show the call on standard error and read a line: `y` allows, and anything else denies."""
    chain = " > ".join(type(owner).__name__ for owner in request.chain)
    arguments = json.dumps(request.arguments, indent=2, ensure_ascii=False)
    # Control characters could redraw the question to show other arguments than those that run.
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in arguments)
    answer: Future[str | None] = Future()
    _questions().put((f"\n{chain} calls {request.tool_name} {shown}\nAllow? [y/N, or a reason] ", answer))
    line = await asyncio.wrap_future(answer)
    if line is None:
        return request.deny("Nobody is at the terminal to approve it.")
    if line.lower() in ("y", "yes"):
        return request.allow()
    return request.deny("" if line.lower() in ("n", "no") else line)


@cache
def _questions() -> "queue.SimpleQueue[_Question]":
    """One thread asks, so questions come one at a time and an unanswered one never blocks exit."""
    questions: queue.SimpleQueue[_Question] = queue.SimpleQueue()
    threading.Thread(target=_serve, args=(questions,), name="peteos approvals", daemon=True).start()
    return questions


def _serve(questions: "queue.SimpleQueue[_Question]") -> None:
    while True:
        text, answer = questions.get()
        if answer.set_running_or_notify_cancel():
            try:
                print(text, end="", file=sys.stderr, flush=True)
                answer.set_result(input().strip())
            except (EOFError, OSError, RuntimeError, ValueError):
                answer.set_result(None)
