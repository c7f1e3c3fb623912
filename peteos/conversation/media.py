"""Turns an image's path into a URL that a model accepts."""

import base64
import os
from pathlib import Path

MAX_MEDIA_BYTES = 32 * 1024 * 1024


def image_url(source: str | os.PathLike[str]) -> str:
    """Pass an HTTP(S) or data URL on as it is; read a file into a data URL, typed by its content."""
    name = os.fspath(source) if isinstance(source, os.PathLike) else source
    if not isinstance(name, str):
        raise TypeError("An image is a file's path or a URL. Save its bytes, or make a data URL of them.")
    if name[:11].lower().startswith(("http://", "https://", "data:image/")):
        return name
    import filetype  # type: ignore[import-untyped]

    with Path(name).expanduser().open("rb") as file:
        data = file.read(MAX_MEDIA_BYTES + 1)
    if len(data) > MAX_MEDIA_BYTES:
        raise ValueError(f"{name} is larger than the limit of {MAX_MEDIA_BYTES >> 20} MiB.")
    kind = filetype.image_match(data) if data else None
    if kind is None:
        raise ValueError(f"{name} does not hold an image. Use a PNG, JPEG, GIF or WebP file.")
    return f"data:{kind.mime};base64,{base64.b64encode(data).decode()}"
