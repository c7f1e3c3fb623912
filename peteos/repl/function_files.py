"""Defined functions as one Python source, and back.

# %% function double
#: Doubles a number.

def double(x: int): ...

# %% tests
assert double(2) == 4
"""

import re
from collections import Counter
from collections.abc import Iterable

from peteos.repl.functions import Function, make_function, public_functions
from peteos.repl.rewriting import tidy

MAX_FILE = 20_000_000
"""Characters."""
_FUNCTION = re.compile(r"(?m)^# %% function[ \t]+(\S+)[ \t]*$\n?")
_TESTS = re.compile(r"(?m)^# %% tests[ \t]*$")
_DOCSTRING = re.compile(r"(?:#:.*\n)*")


def check_can_be_saved(function: Function) -> None:
    for text in (function.source, function.tests):
        if mark := _FUNCTION.search(text) or _TESTS.search(text):
            raise ValueError(f"The line {mark[0].strip()!r} is how saved functions are marked. Remove it.")


def write_functions(functions: Iterable[Function]) -> str:
    return "\n\n".join(map(_cell, functions))


def _cell(function: Function) -> str:
    about = "".join(f"#: {line}".rstrip() + "\n" for line in function.docstring.splitlines())
    tests = f"\n\n# %% tests\n{function.tests}\n" if function.tests else ""
    return f"# %% function {function.name}\n{about}\n{function.source}\n{tests}"


def read_functions(source: str) -> list[Function]:
    """Before the first mark, each public function counts, with all of that code. Raises ValueError."""
    if len(source) > MAX_FILE:
        raise ValueError(f"The source has {len(source):,} characters, and the limit is {MAX_FILE:,}.")
    plain, *cells = _FUNCTION.split(re.sub(r"\r\n?", "\n", source))
    names = list(public_functions(tidy(plain)))
    if not names and any(line.strip()[:1] not in ("", "#") for line in plain.split("\n")):
        raise ValueError("The code at the top belongs to no function. Move it into those that need it.")
    functions = [make_function(plain, "", "", name) for name in names]
    for name, cell in zip(cells[::2], cells[1::2], strict=True):
        about = _DOCSTRING.match(cell)
        assert about
        code, *tests = _TESTS.split(cell[about.end() :])
        docstring = re.sub(r"(?m)^#: ?", "", about[0])
        try:
            functions.append(make_function(code, docstring, "".join(tests), name))
        except ValueError as error:
            raise ValueError(f"In the function {name}: {error}") from None
    for name, count in Counter(function.name for function in functions).items():
        if count > 1:
            raise ValueError(f"The function {name} is there twice or more. Keep one.")
    return functions
