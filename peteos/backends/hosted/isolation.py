"""Hides the program's own litellm settings from peteos's requests, and leaves them in force for its own.

They are attributes of the `litellm` module, and most have no argument that overrides them for one call.
"""

from copy import copy
from importlib import import_module
from types import ModuleType
from typing import Any

from peteos.backends.hosted.relay import current

_OWN_SETTINGS: dict[str, Any] = {
    # These would answer a request, send it elsewhere, or add to it.
    **dict.fromkeys(("api_base", "api_key", "cache", "headers", "model_fallbacks")),
    "model_alias_map": {},
    # These would be given the prompt, the key or the reply.
    **{name: [] for name in ("callbacks", "pre_call_rules", "post_call_rules")},
    **{f"{kind}_callback": [] for kind in ("input", "success", "failure")},
    **{f"_async_{kind}_callback": [] for kind in ("input", "success", "failure")},
    # It would look up the host of an image before the relay could refuse the download.
    "user_url_validation": False,
}


class _Litellm(ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle, which Ray uses, knows a module only by its exact class."""
        return import_module, (self.__name__,)


def _setting(name: str, own: Any) -> property:
    def get(module: ModuleType) -> Any:
        return vars(module)[name] if current.get() is None else copy(own)

    def put(module: ModuleType, value: Any) -> None:
        if current.get() is None:
            vars(module)[name] = value

    return property(get, put)


def isolate(litellm: ModuleType) -> None:
    for name in _OWN_SETTINGS.keys() & vars(litellm):
        setattr(_Litellm, name, _setting(name, _OWN_SETTINGS[name]))
    litellm.__class__ = _Litellm
