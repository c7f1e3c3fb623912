"""One try at importing a target, which can be taken back."""

import importlib
import sys
from collections.abc import Collection
from types import ModuleType

from peteos.debug.commands import Problem
from peteos.debug.importing.advice import explain
from peteos.debug.importing.environments import command_line
from peteos.debug.importing.places import Place, submodules
from peteos.debug.importing.projects import Finder
from peteos.debug.importing.setting import RunDuringImport, as_a_script, refusing_runs
from peteos.debug.importing.sources import Source, digest_of, outdated, source_of, with_needs
from peteos.debug.stacks import CommandError


class Attempt:
    """Runs the target, and whatever it imports that is new or has changed.

    Its own package is run again even if unchanged, unless its top-level name is in `shared`.
    """

    def __init__(self, finder: Finder, place: Place, shared: Collection[str]) -> None:
        self.modules: list[ModuleType] = []
        """The target's own. One that failed is here too, with what it had defined by then."""
        self.problems: list[Problem] = []
        self._finder = finder
        self._place = place
        self._script = command_line(place.location)
        self._folders: dict[str, bytes] = {}
        with finder.importing(place) as self._sources:
            top = finder.top_name(place)
            loaded = finder.loaded()
            old = {id(source) for source in outdated(loaded.values())}
            gone = [name for name, source in loaded.items() if source.failed or id(source) in old]
            if top not in shared:
                gone.append(top)
            within = tuple(f"{name}." for name in gone)
            self._replaced = _forget([name for name in loaded if f"{name}.".startswith(within)])
            self._name = ".".join((top, *place.parts[1:]))
            with as_a_script(place.location), refusing_runs(self._script, self.problems):
                self._import(self._name)
        self._sources += filter(None, map(source_of, self.modules))

    def sources(self) -> list[Source]:
        """All the user's modules that it is made of. A tool's own imports add to them."""
        return with_needs(self._sources)

    def digests(self) -> dict[str, bytes]:
        """What its files and package folders held when they were read."""
        return {source.path: source.digest for source in reversed(self.sources())} | self._folders

    def take_back(self) -> None:
        """Put the modules that it replaced in their places again."""
        new = {id(source) for source in self._sources if source.name in self._replaced}
        users = {name: with_needs([source]) for name, source in self._finder.loaded().items()}
        _forget([name for name, needs in users.items() if any(id(source) in new for source in needs)])
        sys.modules.update(self._replaced)
        for name, module in self._replaced.items():
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:
                vars(sys.modules[parent]).setdefault(child, module)

    def _import(self, name: str) -> None:
        """A submodule that fails does not hide the others."""
        try:
            module = importlib.import_module(name)
            if name == self._name and not getattr(module, "__file__", None):
                raise CommandError(
                    f"{name} has no source file. If it is a folder, open one of its .py files."
                )
        except BaseException as error:
            if not isinstance(error, RunDuringImport):
                self.problems.append(explain(error, self._place.project_folder, self._script))
            begun = {source.name: source.module for source in self._sources if source.module}
            self.modules += [begun[each] for each in sorted(begun) if f"{each}.".startswith(f"{name}.")]
            return
        self.modules.append(module)
        folders = list(getattr(module, "__dict__", {}).get("__path__", ()))
        if source_of(module):
            self._folders |= {folder: digest_of(folder) for folder in folders}
        for inner in submodules(folders):
            self._import(f"{name}.{inner}")


def _forget(names: list[str]) -> dict[str, ModuleType]:
    forgotten = {name: sys.modules.pop(name) for name in names}
    for name, module in forgotten.items():
        parent, _, child = name.rpartition(".")
        # Else `from package import child` would find the old one.
        if parent in sys.modules and vars(sys.modules[parent]).get(child) is module:
            delattr(sys.modules[parent], child)
    return forgotten
