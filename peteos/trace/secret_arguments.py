"""Finds the arguments that are named like secrets in a call's text, and takes their values out."""

import json
import re
from functools import lru_cache
from typing import Any

import msgspec

MASK = "[masked]"
QUOTED_MASK = f'"{MASK}"'

_SECRET = re.compile(
    r"""(
        (pass_?(word|phrase|code)|passwd|secret|credential|authori[sz]ation|cookie)s?
      | (api|access|private|secret|signing|encryption|master|license|ssh|auth|subscription)_?keys?
      | (access|refresh|api|auth|bearer|session)_?tokens
      | token
      | (^|_)(pwd|auth|jwt|otp|cvv|cvc|pin_code)
    )(_(value|string|str|text|hash|confirm|confirmation|again|new|old|header|base64|b64|pem|json))?_?\d*$""",
    re.VERBOSE,
)
_OTHER_TOKEN = re.compile(
    r"(^|_)(max|min|num|n|per|page|pagination|next|continuation|cursor|stop|start|end|eos|bos|pad|unk|sep)"
    r"_?token$"
)
# Every secret name holds one of these, unless it is spelled with escapes.
_HINT = re.compile(
    r'pass|secret|credential|auth|cookie|key|token|pwd|jwt|otp|cv[vc]|pin.?code|\\u00[4-7]|"code\\*"'
)
_CODE = ("code", "tests")
"""Arguments that hold Python, in which a secret may have no name."""
_WINDOW = 50_000
_NAME_LENGTH = 64
_COLON = re.compile(r"\s*:\s*")
_HOLDS_OBJECT = re.compile(r'[\s\["]*+\{')
_AFTER_NAME = re.compile(r"""(?<=\w)(?:\\*+["'`]\s*+[:=>]*+|\s*+[:=>]++)\s*+""")
_LOOSE_VALUE = re.compile(r"""\\*+(["'`])(.+?)\\*(?:\1|$)|([^\s"'`,{}\[\]()<]+)""", re.MULTILINE)
_read = json.JSONDecoder(
    parse_int=str, parse_float=str, object_pairs_hook=lambda pairs: [value for _, value in pairs]
).raw_decode


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", name).lower().strip("_")
    return _SECRET.search(words) is not None and _OTHER_TOKEN.search(words) is None


def is_secret(name: str) -> bool:
    """Whether a name, in any style of spelling, ends like that of a password, key or token."""
    return _is_secret(name[-_NAME_LENGTH:])


def may_name_secret(text: str) -> bool:
    if len(text) <= _WINDOW:
        return _HINT.search(text.lower()) is not None
    # By window, so that no single search holds the GIL for long.
    starts = range(0, len(text), _WINDOW - _NAME_LENGTH)
    return any(may_name_secret(text[start : start + _WINDOW]) for start in starts)


def is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def mask_arguments(text: str, found: list[str]) -> str:
    """Return the text with each secret's value masked and all else exact. The values go into `found`."""
    if not may_name_secret(text):
        return text
    if is_json(text):
        try:
            return _mask_json(text, found)
        except (ValueError, RecursionError):
            pass
    return _mask_broken(text, found)


def _mask_json(text: str, found: list[str]) -> str:
    kept, copied, position = [], 0, 0
    while (start := text.find('"', position)) >= 0:
        string, position = _read(text, start)
        if colon := _COLON.match(text, position):
            start = colon.end()
            if string in _CODE and text[start] == '"' and not _HOLDS_OBJECT.match(text, start):
                code, position = _read(text, start)
                if (masked := _mask_code(code, found)) == code:
                    continue
                masked = json.dumps(masked, ensure_ascii=False)
            elif is_secret(string):
                value, position = _read(text, start)
                if not (values := _leaves(value)):
                    continue
                found += values
                masked = QUOTED_MASK
            else:
                continue
        # Models often put JSON inside a string.
        elif _HOLDS_OBJECT.match(string) and (inner := mask_arguments(string, found)) != string:
            masked = json.dumps(inner, ensure_ascii=False)
        else:
            continue
        kept += [text[copied:start], masked]
        copied = position
    return "".join([*kept, text[copied:]])


def _mask_code(code: str, found: list[str]) -> str:
    from peteos.trace.secret_code import mask_code

    return mask_code(code, is_secret, MASK, found)


def _leaves(value: Any) -> list[str]:
    """Null, true, false and empty values give nothing away, and show why a call failed."""
    if isinstance(value, list):
        return [leaf for inner in value for leaf in _leaves(inner)]
    return [value] if isinstance(value, str) and value else []


def _mask_broken(text: str, found: list[str]) -> str:
    """Where a value ends cannot be known, so all that follows the first secret's name is masked."""
    cut = len(text)
    for gap in _AFTER_NAME.finditer(text):
        if is_secret(text[max(0, gap.start() - _NAME_LENGTH) : gap.start()]):
            cut = min(cut, gap.end())
            if value := _LOOSE_VALUE.match(text, gap.end(), gap.end() + 4096):
                found.append(value[2] or value[3])
    return text[:cut] + QUOTED_MASK if cut < len(text) else text
