"""Lays out Python source. Text from a trace enters it only as a literal, or as a checked name."""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

WIDTH = 100
_PIECE = re.compile(r"[^\n]{0,71}\n|[^\n]{1,72}\Z|[^\n]{20,71} |[^\n]{1,72}")
_LONG_TEXT = 1500


class Text(NamedTuple):
    value: str


class Group(NamedTuple):
    opening: str
    items: "Sequence[Node]"
    closing: str


class Labelled(NamedTuple):
    label: str
    value: "Node"


Node = str | Text | Group | Labelled
"""A plain str is code."""


def is_name(name: object) -> bool:
    """Whether it is a name, dotted or not."""
    return isinstance(name, str) and all(
        p.isidentifier() and not keyword.iskeyword(p) for p in name.split(".")
    )


def quoted(text: str) -> str:
    shown = repr(text)
    return shown if '"' in text or shown[0] == '"' else f'"{shown[1:-1]}"'


def call(name: str, /, *args: Node, **kwargs: Node | None) -> Group:
    named = [Labelled(f"{key}=", value) for key, value in kwargs.items() if value is not None]
    return Group(f"{name}(", [*args, *named], ")")


def _flat(node: Node) -> Iterator[str]:
    if isinstance(node, Text):
        yield quoted(node.value)
    elif isinstance(node, Labelled):
        yield node.label
        yield from _flat(node.value)
    elif isinstance(node, Group):
        yield node.opening
        for index, item in enumerate(node.items):
            yield ", " * bool(index)
            yield from _flat(item)
        yield node.closing
    else:
        yield node


def flat(node: Node) -> str:
    return "".join(_flat(node))


def lines(node: Node, indent: str = "", before: str = "", after: str = "") -> Iterator[str]:
    """One line if it fits; otherwise an item, or a piece of a text, on each."""
    line = indent + before
    # The start of a text shows whether it fits. Quoting megabytes would hold the GIL.
    for part in _flat(Text(node.value[:WIDTH]) if isinstance(node, Text) else node):
        if len(line := line + part) > WIDTH:
            break
    else:
        yield line + after + "\n"
        return
    if isinstance(node, Labelled):
        yield from lines(node.value, indent, before + node.label, after)
    elif isinstance(node, Group):
        yield f"{indent}{before}{node.opening}\n"
        for item in node.items:
            yield from lines(item, indent + "    ", after=",")
        yield f"{indent}{node.closing.lstrip(',')}{after}\n"
    elif isinstance(node, Text) and node.value:
        yield from _long_text([node.value], indent, before, after)
    else:
        yield f"{indent}{before}{flat(node)}{after}\n"


def _long_text(parts: Sequence[str], indent: str, before: str, after: str) -> Iterator[str]:
    yield f"{indent}{before}(\n"
    for part in parts:
        for piece in _PIECE.finditer(part):
            yield f"{indent}    {quoted(piece[0])}\n"
    yield f"{indent}){after}\n"


class Literals:
    """Long texts become constants at the end of the file, where they do not bury the test."""

    def __init__(self) -> None:
        self._constants: dict[tuple[str, ...], str] = {}

    def constant(self, parts: tuple[str, ...]) -> Node:
        return self._constants.setdefault(parts, f"TEXT_{len(self._constants) + 1}")

    def definitions(self) -> Iterator[str]:
        for parts, name in self._constants.items():
            yield "\n\n"
            yield from _long_text(parts, "", f"{name} = ", "")

    def of(self, value: Any) -> Node:
        if isinstance(value, str):
            return Text(value) if len(value) <= _LONG_TEXT else self.constant((value,))
        if isinstance(value, list):
            return Group("[", [self.of(item) for item in value], "]")
        if isinstance(value, dict):
            return Group(
                "{", [Labelled(f"{quoted(key)}: ", self.of(item)) for key, item in value.items()], "}"
            )
        return repr(value)
