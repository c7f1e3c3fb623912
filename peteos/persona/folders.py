"""Reads and writes the files of one role's folder."""

import json
import os
import unicodedata
from pathlib import Path
from typing import Any

from peteos._plain import write_atomically
from peteos.errors import RoleError

CONFIG = "config.json"
TEXTS = {"description": "description.md", "system_prompt": "system_prompt.md"}
_FILES = (*TEXTS.values(), CONFIG)
MAX_FILE_BYTES = 4 * 1024 * 1024


def role_name(folder: Path) -> str:
    # macOS may store an accent as two characters; Python's class names have it as one.
    return unicodedata.normalize("NFC", Path(os.path.abspath(folder)).name)  # noqa: PTH100 (keeps links)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(folder.iterdir())}


def holds_role(folder: Path) -> bool:
    """Whether a folder is meant as a role, even if a file in it has the wrong ending."""
    return any(name.startswith(_FILES) for name in _files_in(folder))


def read_folder(folder: Path) -> tuple[dict[str, Any], Path]:
    """Return a role's fields, and the file to blame if one of them is wrong."""
    try:
        files = _files_in(folder)
    except OSError as error:
        raise RoleError(f"{folder} cannot be read as a role's folder: {error.strerror}.") from error
    for name in _FILES:
        if name not in files and (mistaken := files.get(f"{name}.txt") or files.get(f"{name}.rtf")):
            raise RoleError(f"{mistaken} would be ignored. Save it as plain text, named {name}.")
    if files.keys().isdisjoint(_FILES):
        raise RoleError(f"{folder} is not a role: it has none of {', '.join(_FILES)}.")
    data = _read_config(files[CONFIG]) if CONFIG in files else {}
    for field, name in TEXTS.items():
        if name in files and (text := _read(files[name]).strip()):
            if data.get(field) not in (None, text):
                raise RoleError(f"{files[name]} and {CONFIG} both set {field}. Keep one of them.")
            data[field] = text
    return {**data, "name": role_name(folder)}, files.get(CONFIG, folder)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise RoleError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RoleError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise RoleError(f"{path} cannot be read: {error.strerror}.") from error


def _read_config(path: Path) -> dict[str, Any]:
    import json5

    text = _read(path)
    try:
        data = json5.loads(text, allow_duplicate_keys=False) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise RoleError(f"{path} is not valid JSON: {str(error).replace('<string>:', 'line ')}") from error
    if not isinstance(data, dict):
        raise RoleError(f'{path} must hold one object, such as {{"model": "qwen-.*"}}.')
    return data


def write_folder(folder: Path, data: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = _files_in(folder)
    config = {field: value for field, value in data.items() if field not in TEXTS}
    contents = {name: data.get(field) or "" for field, name in TEXTS.items()}
    contents[CONFIG] = json.dumps(config, indent=2, ensure_ascii=False)
    for name, text in contents.items():
        write_atomically(files.get(name, folder / name), f"{text}\n" if text else "")
