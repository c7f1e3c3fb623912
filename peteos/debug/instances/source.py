"""Evaluates the Python that the user typed."""

import ast
from typing import Any

from peteos.debug.stacks import CommandError

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def evaluate(source: str, names: dict[str, Any], what: str) -> Any:
    """`what` names the source in messages. `names` is left as it is."""
    if not source.strip():
        raise CommandError(f"{what}: enter a Python expression.")
    try:
        code = compile(source.strip(), f"<{what}>", "eval", dont_inherit=True)
    except SyntaxError as error:
        raise CommandError(f"{what} is not a valid Python expression: {error.msg}.") from None
    return eval(code, dict(names))


def evaluate_arguments(source: str, names: dict[str, Any]) -> Arguments:
    advice = "Write them as between a call's brackets, such as: 'north', limit=3"
    try:
        tree = ast.parse(f"__collect__({source}\n)", mode="eval")
        code = compile(tree, "<arguments>", "eval", dont_inherit=True)
    except SyntaxError as error:
        raise CommandError(f"The arguments are not valid Python: {error.msg}. {advice}") from None
    if not (isinstance(tree.body, ast.Call) and isinstance(tree.body.func, ast.Name)):
        raise CommandError(f"The arguments have an unmatched bracket. {advice}")
    args, kwargs = eval(code, {**names, "__collect__": lambda *args, **kwargs: (args, kwargs)})
    return args, kwargs
