"""Where the user answers as the model."""

from workbench.panels.answer.dialog import AnswerDialog

__all__ = ["AnswerDialog"]
