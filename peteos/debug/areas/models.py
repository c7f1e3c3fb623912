"""Lists the models that a run can be given."""

from __future__ import annotations

from typing import TYPE_CHECKING

from peteos.backends import Model, list_models
from peteos.debug.commands import ListModels, ModelInfo, ModelList
from peteos.debug.stacks import CommandError
from peteos.debug.warmup import warm_up

if TYPE_CHECKING:
    from peteos.debug.host import Host


def _id(model: Model) -> str:
    """Two backends may serve models of the same name."""
    return f"{model.backend}/{model.id}"


class Models:
    def __init__(self, host: Host) -> None:
        self._scripted: dict[str, Model] = {}
        self._served: dict[str, Model] = {}
        self._problems: tuple[str, ...] = ()
        host.handle(ListModels, lambda command: self._refresh() if command.refresh else self._known())

    def add_scripted(self, model: Model) -> str:
        self._scripted[_id(model)] = model
        return _id(model)

    def find(self, id: str) -> Model:
        model = self._scripted.get(id) or self._served.get(id)
        if model is None:
            raise CommandError("\n".join([f"No backend lists the model {id!r}.", *self._problems]))
        return model

    async def _refresh(self) -> ModelList:
        warm_up()
        models, self._problems = await list_models()
        self._served = {_id(model): model for model in models}
        return self._known()

    def _known(self) -> ModelList:
        scripted = [ModelInfo(id, f"{m.id} (no real model)", True) for id, m in self._scripted.items()]
        served = [ModelInfo(id, f"{m.id} ({m.backend})") for id, m in self._served.items()]
        return ModelList((*scripted, *served), self._problems)
