"""Makes characters that draw nothing readable."""

import json
import re

_CHUNK = 20_000
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Spell hidden characters as JSON escapes, which leaves the meaning of JSON as it was."""
    parts = []
    for start in range(0, len(text), _CHUNK):  # Other threads get a turn between chunks.
        part = text[start : start + _CHUNK]
        suspects = () if part.isascii() and part.isprintable() else set(part)
        hidden = [c for c in suspects if c not in "\n\t" and (not c.isprintable() or _BLANK.match(c))]
        parts.append(part.translate({ord(c): json.dumps(c)[1:-1] for c in hidden}) if hidden else part)
    return "".join(parts)
