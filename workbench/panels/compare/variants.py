"""The rows in which the user says what each group of trials runs under."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from peteos.debug import MAX_VARIANTS, PERSON, Override, Variant
from workbench.panels.compare.choices import Choice
from workbench.panels.compare.figures import letter
from workbench.state import Workspace
from workbench.state.roles import roles_of
from workbench.widgets.buttons import flat_button, icon_button
from workbench.widgets.format import dotted
from workbench.widgets.history_line import ANY_LENGTH
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import vbox
from workbench.widgets.listen import listen


class VariantRow(QWidget):
    def __init__(self, owner: "Variants") -> None:
        super().__init__()
        self.letter = plain_label()
        self.role, self.model = Choice("Role of the variant"), Choice("Model of the variant")
        self.addition = QLineEdit(placeholderText="Add to the system prompt (optional)")
        self.addition.setAccessibleName("Addition to the system prompt")
        self.addition.setMaxLength(ANY_LENGTH)
        self.remove = icon_button("close", "Remove the variant", lambda: owner.remove(self), size=12)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for column, widget in enumerate((self.letter, self.role, self.model, self.remove)):
            grid.addWidget(widget, 0, column)
            grid.setColumnStretch(column, int(isinstance(widget, Choice)))
        grid.addWidget(self.addition, 1, 1, 1, 2)
        grid.setColumnMinimumWidth(0, 14)


class Variants(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._drafts = workspace, roles_of(workspace).drafts
        self._roles: tuple[str, ...] = ()
        self._default_model = ""
        self.rows: list[VariantRow] = []
        self.add_button = flat_button("Add a variant", "add")
        self.add_button.clicked.connect(self.add)
        self._column = vbox(on=self, margins=0, spacing=8)
        listen(self, workspace.models_changed, self._offer)
        listen(self, self._drafts.changed, lambda _: self._offer() if self.isVisible() else None)
        self.add()

    def showEvent(self, event: QShowEvent) -> None:
        self._offer()

    def add(self) -> None:
        model = self.rows[-1].model.chosen if self.rows else ""
        self.rows.append(row := VariantRow(self))
        self._column.addWidget(row)
        self._offer()
        row.model.choose(model)

    def remove(self, row: VariantRow) -> None:
        self.rows.remove(row)
        row.hide()
        row.deleteLater()
        self._offer()

    def address(self, roles: tuple[str, ...], model: str) -> None:
        """`model` is the toolbar's for the object. Rows that had the last such model follow it."""
        former, self._roles, self._default_model = self._default_model, roles, model
        self._offer()
        for row in self.rows:
            if row.model.chosen == former:
                row.model.offer(self._models(), model)

    def _models(self) -> list[tuple[str, str]]:
        listed = ((model.label, model.id) for model in self._workspace.models.models)
        return [("Role's model", ""), *listed, ("Answer as the model", PERSON.id)]

    def _overrides(self) -> dict[str, tuple[str, str, Override]]:
        """A label, a role and an override, by id. An override of no class's name may stand in for any."""
        drafts, found = self._drafts, {}
        spare = sorted(drafts.names() - set(drafts.classes) - set(self._roles))
        for role in self._roles:
            # The lists are narrow, so a lone role's name must not push out what tells its choices apart.
            whose = f"{role}: " if len(self._roles) > 1 else ""
            found[f"{role}/"] = f"{whose}No override", role, Override()
            for name in [role, *spare] if role in drafts.names() else spare:
                label = f"{whose}As {'edited' if name == role else name}"
                found[f"{role}/{name}"] = label, role, drafts[name].override
        return found

    def _offer(self) -> None:
        roles = [("Role as it is", ""), *((label, id) for id, (label, _, _) in self._overrides().items())]
        for index, row in enumerate(self.rows):
            row.letter.setText(letter(index))
            row.role.offer(roles)
            row.model.offer(self._models())
            row.remove.setEnabled(len(self.rows) > 1)
        self.add_button.setEnabled(len(self.rows) < MAX_VARIANTS)

    def read(self) -> tuple[tuple[Variant, ...], list[str]]:
        """The variants and their labels. Raises ValueError if a chosen role has gone."""
        overrides = {"": ("", "", Override()), **self._overrides()}
        one_model = len({row.model.chosen for row in self.rows}) == 1
        variants, labels = [], []
        for row in self.rows:
            if row.role.chosen not in overrides:
                raise ValueError(f"Choose another role for variant {row.letter.text()}.")
            label, role, override = overrides[row.role.chosen]
            addition = row.addition.text().strip()
            variants.append(Variant(row.model.chosen, role, override, addition))
            model = "" if one_model else row.model.currentText()
            labels.append(dotted(label, model, f"+ {addition}" if addition else "") or "As it is")
        return tuple(variants), labels
