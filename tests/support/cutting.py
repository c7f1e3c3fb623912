"""Divides replies at random, as servers and networks do."""


def cut(rng, sequence, longest, step=1):
    while sequence:
        size = rng.randint(1, longest) * step
        yield sequence[:size]
        sequence = sequence[size:]


def cut_text(rng, text):
    """Cut between UTF-16 units, so that a piece may end in half a character."""
    return [units.decode("utf-16-le", "surrogatepass") for units in cut(rng, text.encode("utf-16-le"), 6, 2)]
