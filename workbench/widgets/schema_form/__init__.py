"""The form that a JSON schema describes: for a tool's arguments, a constructor's or an answer."""

from workbench.widgets.schema_form.form import SchemaForm

__all__ = ["SchemaForm"]
