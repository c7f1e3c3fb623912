"""Asks how to make an instance: by the constructor's form, a factory's form, or a Python expression."""

import msgspec
from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget
from shiboken6 import isValid

from peteos.debug import PYTHON_MEDIA_TYPE, ClassInfo, CreateInstance, ListMakers, Maker, Problem
from workbench.state import Workspace
from workbench.state.instances import instances_of
from workbench.widgets.banner import Banner
from workbench.widgets.code_view import CodeView
from workbench.widgets.dialogs import OkCancel, TransientDialog, add_shortcut
from workbench.widgets.format import clip
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import vbox
from workbench.widgets.listen import while_alive
from workbench.widgets.schema_form import SchemaForm

_EXPRESSION = "A Python expression"


class NewInstanceDialog(TransientDialog):
    """Stays open, with what was typed, until the instance exists. It starts from the last one made."""

    made = Signal(str)

    def __init__(self, workspace: Workspace, info: ClassInfo, parent: QWidget) -> None:
        super().__init__(parent, f"New {info.name}", "New instance")
        self.resize(540, 400)
        self._workspace, self._info = workspace, info
        self._makers: tuple[Maker, ...] = ()
        self._forms: dict[str, SchemaForm] = {}
        recipes = [origin.recipe for origin in instances_of(workspace).origins.values()]
        own = (recipe for recipe in reversed(recipes) if recipe and recipe.class_id == info.id)
        self._last = next(own, CreateInstance(info.id))
        self.way = QComboBox(placeholderText="Reading the constructor…")
        self.way.setAccessibleName("Make it with")
        self.about = plain_label(wrap=True, muted=True)
        self.expression = CodeView(editable=True)
        self.expression.setAccessibleName("Expression")
        call = f"{info.name}({', '.join(f'{name}=' for name in info.required_arguments)})"
        self.expression.set_code(self._last.expression or call, "python")
        self._pages = QStackedWidget()
        self._pages.addWidget(QWidget())
        self._pages.addWidget(self.expression)
        self.error = Banner("Error")
        buttons = OkCancel(self, "Create", self._create)
        self.create_button = buttons.ok
        self.create_button.setDefault(True)
        self.create_button.setEnabled(False)
        self.create_button.setProperty("primary", True)
        keys = add_shortcut(self, "Ctrl+Return", self.create_button.click)
        self.create_button.setToolTip(f"Create ({keys})")
        self.way.currentIndexChanged.connect(self._show_way)
        vbox(self.way, self.about, (self._pages, 1), self.error, buttons, on=self)

    @property
    def form(self) -> SchemaForm | None:
        """The form on show, if one is."""
        page = self._pages.currentWidget()
        return page if isinstance(page, SchemaForm) else None

    def ask(self) -> None:
        self.show()
        listed, failed = while_alive(self, self._offer), while_alive(self, self._no_forms)
        self._workspace.send(ListMakers(self._info.id), listed, failed)

    def _offer(self, makers: tuple[Maker, ...]) -> None:
        self._makers, ids = makers, [maker.id for maker in makers]
        self.way.addItems([*(f"{maker.name}(…)" for maker in makers), _EXPRESSION])
        last = self._last
        start = len(ids) if last.expression else ids.index(last.factory) if last.factory in ids else 0
        self.way.setCurrentIndex(start)
        self.create_button.setEnabled(True)
        if self.form:
            self.form.focus_first()
        else:
            self.expression.setFocus()

    def _no_forms(self, problem: Problem) -> None:
        self._offer(())
        self.error.show_text(f"There is no form for this class. {problem.message}", problem.traceback)

    def _show_way(self, index: int) -> None:
        self.error.hide()
        about = f"An expression can use the names in {self._info.id.partition(':')[0]}."
        if index == len(self._makers):
            self._pages.setCurrentWidget(self.expression)
            self.expression.moveCursor(QTextCursor.MoveOperation.End)
            self.expression.moveCursor(QTextCursor.MoveOperation.Left)
        else:
            maker = self._makers[index]
            about = about if PYTHON_MEDIA_TYPE in maker.schema else ""
            about = f"{clip(' '.join(maker.description.split()), 300)} {about}".strip()
            self._pages.setCurrentWidget(self._forms.get(maker.id) or self._add_form(maker))
        self.about.setText(about)

    def _add_form(self, maker: Maker) -> SchemaForm:
        schema = msgspec.json.decode(maker.schema)
        self._forms[maker.id] = form = SchemaForm(schema)
        form.bar.insertWidget(0, plain_label("Arguments"))
        if self._last.fields and self._last.factory == maker.id:
            form.set_json(self._last.fields)
        self._pages.addWidget(form)
        return form

    def _recipe(self) -> CreateInstance:
        """Raises ValueError with what to mend."""
        if self.form:
            factory = self._makers[self.way.currentIndex()].id
            return CreateInstance(self._info.id, factory=factory, fields=self.form.json())
        if not self.expression.code().strip():
            raise ValueError("Enter an expression that gives the object.")
        return CreateInstance(self._info.id, expression=self.expression.code())

    def _create(self) -> None:
        try:
            recipe = self._recipe()
        except ValueError as error:
            self.error.show_text(str(error))
            return
        self.create_button.setEnabled(False)
        self.error.hide()
        instances_of(self._workspace).make(recipe, while_alive(self, self._made), self._failed)

    def _made(self, object: str) -> None:
        self.made.emit(object)
        self.accept()

    def _failed(self, problem: Problem) -> None:
        if isValid(self):
            self.error.show_text(problem.message, problem.traceback)
            self.create_button.setEnabled(True)
        else:  # It was cancelled while the constructor ran.
            self._workspace.problem.emit(problem)
