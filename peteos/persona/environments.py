"""The environments that a role's `execution_environment` may name: the limits under which its code runs."""

from msgspec import Struct

from peteos.errors import RoleError


class Environment(Struct, frozen=True, kw_only=True):
    """Limits for one piece of code."""

    seconds: float = 10
    """Of running, and as many again of sleeping. Time in calls out of the sandbox is not counted."""
    memory_mb: int = 256
    max_calls: int = 50_000
    """Out of the sandbox."""

    def __post_init__(self) -> None:
        for name, kinds in (("seconds", (int, float)), ("memory_mb", (int,)), ("max_calls", (int,))):
            if type(value := getattr(self, name)) not in kinds or not 0 < value <= 10**9:
                what = "a number" if float in kinds else "a whole number"
                raise ValueError(f"{name} must be {what} above 0 and up to 1e9, not {value!r}.")


ENVIRONMENTS = {"REPL": Environment()}


def register_environment(name: str, environment: Environment) -> None:
    """Add an environment, or replace the one of that name. Do it before a role names it."""
    if not isinstance(name, str) or not isinstance(environment, Environment):
        raise TypeError("register_environment() takes a name and an Environment.")
    ENVIRONMENTS[name] = environment


def environment_named(name: str) -> Environment:
    if name not in ENVIRONMENTS:  # A pickled role was not checked in this process.
        raise RoleError(f"There is no execution environment {name!r}. Add it with register_environment().")
    return ENVIRONMENTS[name]
