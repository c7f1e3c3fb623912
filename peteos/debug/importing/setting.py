"""What a module finds around it while it is imported."""

import asyncio
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from peteos.debug.commands import Problem
from peteos.debug.stacks import problem_at
from peteos.engine.execution import start_checks
from peteos.engine.runner import Runner


class RunDuringImport(BaseException):
    """Not an Exception, so that a script's retry loop does not swallow it."""


@contextmanager
def as_a_script(file: str) -> Iterator[None]:
    """No arguments, no input and no running loop. It stays on this thread, where its objects will be used."""
    running = asyncio.get_running_loop()
    with ExitStack() as undo:
        for name, value in (("argv", [file]), ("stdin", undo.enter_context(Path(os.devnull).open()))):
            undo.callback(setattr, sys, name, getattr(sys, name))
            setattr(sys, name, value)
        # The host's loop is stuck in this call, so the module may run one of its own.
        undo.callback(asyncio.set_event_loop, running)
        undo.callback(asyncio._set_running_loop, running)
        asyncio._set_running_loop(None)
        spare = asyncio.SelectorEventLoop()
        undo.callback(lambda: None if spare.is_running() else spare.close())
        asyncio.set_event_loop(spare)
        yield


@contextmanager
def refusing_runs(script: str, refused: list[Problem]) -> Iterator[None]:
    """Refuse runs on this thread and on those that begin meanwhile. One that is caught is noted too."""
    importer = threading.current_thread()
    bystanders = set(threading.enumerate()) - {importer}

    def check(run: Runner) -> None:
        if threading.current_thread() in bystanders or run.parent:
            return
        message = (
            "invoke_agent was called during import, and importing starts no run. Move the call under "
            f'`if __name__ == "__main__":`, or debug the script as it is with: peteos-workbench run {script}'
        )
        frames = list(traceback.walk_stack(sys._getframe()))
        if threading.current_thread() is not importer:
            frames += traceback.walk_stack(sys._current_frames().get(importer.ident or 0))
        if not refused:
            refused.append(problem_at(message, frames[::-1]))
        raise RunDuringImport(message)

    with start_checks.install(check, everywhere=True):
        yield
