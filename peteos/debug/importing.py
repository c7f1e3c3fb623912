"""Imports a target much as Python would run it, but never as `__main__`."""

import importlib
import importlib.util
import itertools
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from peteos.debug.stacks import CommandError

# Importing these would run a program or a test suite's set-up.
_NOT_PART = re.compile(r"__main__|setup|conftest|tests?|test_.*|.*_test")


def import_target(target: str) -> ModuleType:
    """Import a .py file, a package's folder or a dotted name. One that is already loaded is not run again."""
    importlib.invalidate_caches()
    path = Path(target).expanduser()
    dotted = not target.endswith(".py") and all(part.isidentifier() for part in target.split("."))
    if _is_package(path) and target:
        return _import_in_package(path.resolve())
    if path.is_file() and path.suffix == ".py":
        path = path.resolve()
        if path.stem == "__main__":
            raise CommandError(f"Importing {target} would run the program. Open its folder instead.")
        if _is_package(path.parent) and path.stem.isidentifier():
            _search(path.parent, first=False)
            return _import_in_package(path.parent if path.stem == "__init__" else path)
        return _import_file(path)
    if dotted:
        _search(Path.cwd())
        module = importlib.import_module(target)
        if getattr(module, "__file__", None):
            return module
    if dotted or path.is_dir():
        raise CommandError(f"{target} is a folder with no __init__.py. Open one of its .py files instead.")
    if path.exists():
        raise CommandError(f"{target} is not a .py file.")
    raise CommandError(f"There is no file or folder {path.absolute()}.")


def with_submodules(module: ModuleType, failures: list[BaseException]) -> Iterator[ModuleType]:
    """Yield a module and, for a package, all within it. One that fails does not hide the others."""
    yield module
    for found in pkgutil.iter_modules(vars(module).get("__path__", ())):
        if not _NOT_PART.fullmatch(found.name):
            try:
                inner = importlib.import_module(f"{module.__name__}.{found.name}")
            except BaseException as error:
                failures.append(error)
            else:
                yield from with_submodules(inner, failures)


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file() and "." not in folder.resolve().name


def _search(folder: Path, *, first: bool = True) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), str(folder))


def _comes_from(module: ModuleType, file: Path) -> bool:
    origin = getattr(module, "__file__", None)
    return origin is not None and Path(origin).resolve() == file


def _import_in_package(path: Path) -> ModuleType:
    top = path if path.is_dir() else path.parent
    while _is_package(top.parent) and top.parent != top:
        top = top.parent
    _search(top.parent)
    package = importlib.import_module(top.name)
    if not _comes_from(package, (top / "__init__.py").resolve()):
        raise CommandError(f"{top} cannot be imported, because its name is taken by {package!r}.")
    return importlib.import_module(".".join(path.relative_to(top.parent).with_suffix("").parts))


def _import_file(file: Path) -> ModuleType:
    _search(file.parent)
    stem = file.stem.replace(".", "_")
    # The plain name comes first, so that a sibling which imports this file gets the same classes.
    for name in itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2))):
        if name in sys.modules:
            if _comes_from(sys.modules[name], file):
                return sys.modules[name]
        elif name not in sys.stdlib_module_names:
            break
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode can miss a fix that was saved within the same second.
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module
