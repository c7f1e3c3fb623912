"""What stands between one role and its files: a conflict, comments, or a fault."""

from PySide6.QtWidgets import QWidget

from peteos.debug import Override
from workbench.state.roles import Roles
from workbench.widgets.banner import Banner
from workbench.widgets.buttons import flat_button
from workbench.widgets.diff_view import DiffView
from workbench.widgets.layouts import vbox

_CHANGED_OUTSIDE = "Its files were changed outside. Saving would remove what is red, and add what is green."
_UNREADABLE = "Its files cannot be loaded, and saving would replace them."


def _as_text(override: Override) -> str:
    saved = override.storable()
    return f"Model: {saved.model or '.*'}\nDescription: {saved.description}\nPrompt: {saved.system_prompt}"


class Questions(QWidget):
    def __init__(self, roles: Roles) -> None:
        super().__init__()
        self._roles = roles
        self._name = ""
        files = roles.files
        self.problem = Banner("What is wrong with the role")
        self.conflict = Banner("Conflict", "warning")
        self.comments = Banner("Comments would be lost", "warning")
        self.difference = DiffView()
        self.difference.setAccessibleName("The files against your edit")
        self.difference.setFixedHeight(5 * self.difference.fontMetrics().lineSpacing())
        self.keep_mine = flat_button("Save mine", "save", "Write your edit over the files")
        self.take_theirs = flat_button("Load theirs", "open", "Replace your edit. This can be undone")
        self.drop_comments = flat_button("Save and drop them", "save")
        self.conflict.add_button(self.keep_mine)
        self.conflict.add_button(self.take_theirs)
        self.comments.add_button(self.drop_comments)
        self.keep_mine.clicked.connect(lambda: files.save(self._name, overwrite=True))
        self.take_theirs.clicked.connect(lambda: files.take_theirs(self._name))
        self.drop_comments.clicked.connect(lambda: files.save(self._name, drop_comments=True))
        self.comments.dismiss_button.clicked.connect(self._keep_comments)
        for banner in (self.conflict, self.comments):
            banner.copy_button.hide()
        self.conflict.dismiss_button.hide()
        vbox(self.problem, self.comments, self.conflict, self.difference, on=self, margins=0, spacing=0)

    def show_role(self, name: str) -> None:
        self._name = name
        drafts, files = self._roles.drafts, self._roles.files
        stored = files.stored.get(name)
        unreadable = stored.problem if stored else ""
        problem = unreadable
        if name in files.failures:
            problem = f"Not saved. {files.failures[name]}"
        elif name in drafts.refused:
            problem = f"This edit is not in effect. {drafts.refused[name]}"
        conflict = comments = ""
        if name in files.conflicts:
            conflict = _UNREADABLE if unreadable else _CHANGED_OUTSIDE
            self.difference.set_texts(
                _as_text(stored.override) if stored else "", _as_text(drafts[name].override)
            )
        elif name in files.commented:
            comments = "Not saved: its config.json has comments, which saving would drop."
        self.take_theirs.setEnabled(not unreadable)
        self.difference.setVisible(bool(conflict) and not unreadable)
        self.problem.show_or_hide(problem)
        self.conflict.show_or_hide(conflict)
        self.comments.show_or_hide(comments)

    def _keep_comments(self) -> None:
        self._roles.files.commented.discard(self._name)
        self._roles.drafts.changed.emit({self._name})
