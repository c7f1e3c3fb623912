"""The process's configuration: from code, from peteos.json, or from the environment."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from peteos.backends.config_file import FILE_NAME, find_file, read_file, user_folder
from peteos.backends.entry import Backend, FieldError, read_backends
from peteos.errors import ConfigError

USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "groq": "GROQ_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "xai": "XAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}

EXAMPLE = """\
{backends: [
  {name: "local", url: "http://127.0.0.1:8080"},  // llama.cpp, vLLM, Ollama or LM Studio
  // {name: "openai", url: "https://api.openai.com", api_key: "${OPENAI_API_KEY}", models: ["gpt-4.1"]},
]}"""


class Config(Struct, frozen=True):
    path: Path | None = None
    """The file in use, even if its backends were replaced or cannot be read."""
    backends: tuple[Backend, ...] = ()
    problem: str | None = None
    """What is wrong with the file. The first request raises it."""

    def check(self) -> None:
        """Raise ConfigError unless there is a backend to ask."""
        if self.problem:
            raise ConfigError(self.problem)
        if not self.backends:
            where = self.path or f"{FILE_NAME}, in the working folder or in {user_folder()}"
            raise ConfigError(f"No backend is configured. Put this in {where}:\n\n{EXAMPLE}")


_config: Config | None = None
_mutex = threading.Lock()


def load_config() -> Config:
    """Return the configuration. The file is read once, and a fault in it waits for the first request."""
    global _config
    if (config := _config) is None:
        with _mutex:
            config = _config = _config or _read()
    return config


def configure(*, backends: Sequence[Mapping[str, Any]]) -> None:
    """Replace the file's backends with these, which have the same fields. Its `roles/` folder stays."""
    global _config
    try:
        checked = read_backends({"backends": backends})
    except FieldError as error:
        raise ConfigError(f"configure(): {error}") from None
    with _mutex:
        _config = Config(_config.path if _config else find_file(), checked)


def reset_config() -> None:
    """Forget the configuration and the models found with it. The next use looks for the file again."""
    global _config
    with _mutex:
        _config = None


def _read() -> Config:
    path = find_file()
    if path is None:
        providers = [name for name, variable in USUAL_KEYS.items() if os.environ.get(variable)]
        return Config(None, tuple(Backend(name, api_type=name) for name in providers))
    try:
        return Config(path, read_file(path))
    except ConfigError as error:
        return Config(path, problem=str(error))
