"""One prompt, run many times on copies of an object."""
