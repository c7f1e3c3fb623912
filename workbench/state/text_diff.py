"""The difference between two texts: by lines, then by words within the lines that changed."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

Kind = Literal["same", "removed", "added"]

_WORD = re.compile(r"\w+|[^\S\n]+|.", re.DOTALL)
_BUDGET = 150_000
"""Pairs of lines or words that one diff may compare. What lies past it is marked as replaced whole."""
_WORD_CHARS = 20_000


class Piece(NamedTuple):
    kind: Kind
    text: str


def diff(before: str, after: str) -> list[Piece]:
    """Without the added pieces they add up to `before`, and without the removed ones to `after`."""
    if after.startswith(before) and after[len(before) : len(before) + 1] in ("", "\n"):
        pieces = [Piece("same", before), Piece("added", after[len(before) :])]
    else:
        pieces = list(_Differ().compare(before.splitlines(True), after.splitlines(True), refine=True))
    filled = (piece for piece in pieces if piece.text)
    return [Piece(kind, "".join(p.text for p in run)) for kind, run in groupby(filled, lambda p: p.kind)]


class _Differ:
    def __init__(self) -> None:
        self._left = _BUDGET

    def compare(self, old: list[str], new: list[str], *, refine: bool) -> Iterator[Piece]:
        head = _shared(old, new)
        tail = _shared(old[head:][::-1], new[head:][::-1])
        yield Piece("same", "".join(old[:head]))
        a, b = old[head : len(old) - tail], new[head : len(new) - tail]
        for tag, i, j, k, m in self._opcodes(a, b):
            removed, added = "".join(a[i:j]), "".join(b[k:m])
            if tag == "equal":
                yield Piece("same", added)
            elif refine and removed and added and len(removed) + len(added) <= _WORD_CHARS:
                yield from self._words(removed, added)
            else:
                yield from (Piece("removed", removed), Piece("added", added))
        yield Piece("same", "".join(old[len(old) - tail :]))

    def _opcodes(self, a: list[str], b: list[str]) -> list[tuple[str, int, int, int, int]]:
        # The matcher's work is the number of equal pairs, for each match that it finds.
        counts: dict[str, int] = {}
        for item in b:
            counts[item] = counts.get(item, 0) + 1
        changes = len(set(a) ^ set(b)) + 1
        cost = (len(a) + sum(counts.get(item, 0) for item in a)) * min(changes, 10)
        if cost > self._left:
            return [("replace", 0, len(a), 0, len(b))]
        self._left -= cost
        return list(SequenceMatcher(None, a, b, autojunk=False).get_opcodes())

    def _words(self, removed: str, added: str) -> list[Piece]:
        pieces = list(self.compare(_WORD.findall(removed), _WORD.findall(added), refine=False))
        shared = sum(len(piece.text.strip()) for piece in pieces if piece.kind == "same")
        # Texts that share only a few words read better one after the other.
        if 3 * shared < min(len(removed), len(added)):
            return [Piece("removed", removed), Piece("added", added)]
        return pieces


def _shared(a: list[str], b: list[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
