"""Edits and checks the backends, for the window and for `doctor`."""
