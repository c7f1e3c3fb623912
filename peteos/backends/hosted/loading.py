"""Imports litellm once, off the event loop, with everything that it would download or print turned off."""

import asyncio
import gc
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from peteos._plain import collector_paused
from peteos.errors import ConfigError

_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",  # Any other mode loads a .env file.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_TOKENIZERS = {
    "cl100k_base": "9b5ad71b2ce5302211f9c61530b329a4922fc6a4",
    "o200k_base": "fb374d419588a4632f3f557e76b4b70aebbca790",
}
"""The files that litellm loads for every provider, and for OpenAI's newer models."""
_FROZEN_ANYWAY = 1000
"""Python 3.12 counts some 400 objects of its own as frozen. A real freeze takes many thousands."""

_mutex = threading.Lock()
_loading: Future[BaseException | None] | None = None


async def load_litellm() -> None:
    """Return once `hosted.call` can be imported at no cost. All loops wait for the same import."""
    global _loading
    with _mutex:
        if (loading := _loading) is None:
            loading = _loading = Future()
            loading.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel it.
            threading.Thread(target=_load, args=(loading,), name="peteos imports litellm").start()
    failure = loading.result() if loading.done() else await asyncio.wrap_future(loading)
    if failure:
        _loading = None
        raise ConfigError(f"litellm, which this backend needs, cannot be loaded: {failure!r}") from failure


def _load(loading: Future[BaseException | None]) -> None:
    try:
        with collector_paused(), _aged(), _environment(_OFFLINE):
            from peteos.backends.hosted.call import prepare

            for name, file in _TOKENIZERS.items():
                _mend_tokenizer(name, Path(str(files("litellm")), "litellm_core_utils/tokenizers", file))
            prepare()
    except BaseException as error:
        loading.set_result(error)
    else:
        loading.set_result(None)


def _mend_tokenizer(name: str, file: Path) -> None:
    """litellm's Windows wheel has it with CRLF, for which tiktoken would delete it and download another."""
    if file.is_file() and b"\r" in (data := file.read_bytes()):
        import tiktoken

        with TemporaryDirectory() as folder, _environment({"TIKTOKEN_CACHE_DIR": folder}):
            Path(folder, file.name).write_bytes(data.replace(b"\r", b""))
            tiktoken.get_encoding(name)  # It is kept in memory, where litellm finds it.


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _aged() -> Iterator[None]:
    """Spare the next collections of young objects a look at all that the block makes."""
    freezes = gc.get_freeze_count() > _FROZEN_ANYWAY
    try:
        yield
    finally:
        # Freezing and thawing ages the new objects with no scan. A program that freezes keeps them frozen.
        gc.freeze()
        if not freezes:
            gc.unfreeze()
