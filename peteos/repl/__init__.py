"""The sandbox in which a model's code runs. Monty, its interpreter, is imported when code first runs."""
