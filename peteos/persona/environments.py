"""The names that a role's `execution_environment` may take."""

ENVIRONMENTS = ("REPL",)
