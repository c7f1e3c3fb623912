"""The names that the sandbox takes for itself."""

import keyword

PYTHON_EXEC = "python_exec"
DEFINE_FUNCTION = "define_function"
REMOVE_FUNCTION = "remove_function"
NOT_FROM_CODE = (PYTHON_EXEC, DEFINE_FUNCTION, REMOVE_FUNCTION)

INVOKE = "invoke"
"""What code calls the tool that asks a sub-agent."""

OWN_MODULES = (
    *("asyncio", "base64", "binascii", "bisect", "collections", "colorsys", "copy", "csv", "dataclasses"),
    *("datetime", "decimal", "fnmatch", "functools", "hashlib", "itertools", "json", "keyword", "math", "os"),
    *("pathlib", "posixpath", "random", "re", "stat", "statistics", "sys", "time", "tomllib", "typing"),
    "unicodedata",
)
"""Monty has its own version of these, so nothing of the real ones is lent."""


def is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)
