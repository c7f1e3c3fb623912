"""Runs what the user types in the console."""

import ast
from inspect import CO_COROUTINE
from typing import Any

from peteos._plain import shorten

FILE = "<console>"
_SHOWN_CHARS = 20_000


async def run_source(source: str, names: dict[str, Any]) -> str:
    """Run statements, which may `await`, and return the `repr` of a last expression that is not None."""
    tree = ast.parse(source.strip(), FILE)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    await _run(tree, "exec", names)
    value = await _run(ast.Expression(last.value), "eval", names) if isinstance(last, ast.Expr) else None
    return "" if value is None else shorten(repr(value), _SHOWN_CHARS)


async def _run(tree: ast.Module | ast.Expression, mode: str, names: dict[str, Any]) -> Any:
    code = compile(tree, FILE, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(code, names)
    return await value if code.co_flags & CO_COROUTINE else value
