"""Two runs, step against step, and what a set of runs used."""
