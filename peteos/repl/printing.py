"""What code printed."""

MAX_PRINTED = 5_000_000
"""Characters. Code that prints more is stopped."""


class Printed:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self.size = 0

    def add(self, text: str) -> None:
        if self.size <= MAX_PRINTED:
            self._pieces.append(text[:MAX_PRINTED])
        self.size += len(text)

    def text(self, limit: int) -> str:
        """Return it with the middle left out, if it is longer than `limit`."""
        text = "".join(self._pieces).removesuffix("\n")
        if len(text) <= limit:
            return text
        head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
        return f"{head}\n[cut: {self.size - limit:,} printed characters left out]\n{tail}"
