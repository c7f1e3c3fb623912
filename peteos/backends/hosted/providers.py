"""What is known of each provider: its usual key, where it lists its models, and which to choose unasked."""

import os
from typing import NamedTuple

from peteos.backends.entry import Backend


class Provider(NamedTuple):
    keys: tuple[str, ...] = ()
    """The variables that usually hold its key. One that is set makes it a backend when there is no file."""
    url: str = ""
    url_variables: tuple[str, ...] = ()
    """The first that is set replaces `url`."""
    everyday: str = ""
    """Matches the ids of its general, mid-priced models. The newest is the default."""
    asked: bool = False
    """Its models come and go, so its own list is used, and not litellm's."""


PROVIDERS = {
    "openai": Provider(
        ("OPENAI_API_KEY",),
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        r"gpt-[\d.]+(-sol|-terra)?",
    ),
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY",),
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
        r"claude-sonnet(-\d\d?)+",
    ),
    "gemini": Provider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "https://generativelanguage.googleapis.com/v1beta",
        ("GEMINI_API_BASE",),
        r"gemini-[\d.]+-flash",
    ),
    "mistral": Provider(
        ("MISTRAL_API_KEY",), "https://api.mistral.ai/v1", ("MISTRAL_API_BASE",), "mistral-large-latest"
    ),
    "groq": Provider(
        ("GROQ_API_KEY",), "https://api.groq.com/openai/v1", ("GROQ_API_BASE",), "openai/gpt-oss-120b"
    ),
    "deepseek": Provider(
        ("DEEPSEEK_API_KEY",),
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_API_BASE",),
        r"deepseek-(chat|flash)",
    ),
    "xai": Provider(("XAI_API_KEY",), "https://api.x.ai/v1", ("XAI_API_BASE",), r"grok-\d+(\.\d)?"),
    "openrouter": Provider(
        ("OPENROUTER_API_KEY",),
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_BASE",),
        r"anthropic/claude-sonnet-[\d.]+",
        asked=True,
    ),
    "ollama_chat": Provider((), "http://localhost:11434", ("OLLAMA_API_BASE",), asked=True),
    "bedrock": Provider(everyday=r"global\.anthropic\.claude-sonnet-[\w:-]+"),
    "vertex_ai": Provider(everyday=r"gemini-[\d.]+-flash"),
}

# litellm's own "ollama" is the older endpoint, which has no tool calls.
_OTHER_NAMES = {"ollama": "ollama_chat", "google": "gemini"}


def provider_name(backend: Backend) -> str:
    """Return litellm's name for the backend's provider."""
    name = (backend.api_type or "openai").lower()
    return _OTHER_NAMES.get(name, name)


def first_set(variables: tuple[str, ...]) -> str:
    """Return the value of the first of these variables that has one."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
