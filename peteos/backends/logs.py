"""Keeps configured keys out of the logs of libraries, which write URLs, headers and arguments."""

import logging

from peteos.events.masking import keys


def hide_keys_in_logs(*names: str) -> None:
    """Cover these loggers, and those below them that exist by now: a filter is not inherited."""
    inner = tuple(f"{name}." for name in names)
    below = [name for name in logging.root.manager.loggerDict.copy() if name.startswith(inner)]
    for name in (*names, *below):
        logging.getLogger(name).addFilter(_hide)


def _hide(record: logging.LogRecord) -> bool:
    try:
        text = record.getMessage()
    except Exception:  # The handler reports that; a filter would raise it at the caller.
        return True
    if (hidden := keys.hide(text)) != text:
        record.msg, record.args = hidden, ()
    if record.exc_info:
        text = logging.Formatter().formatException(record.exc_info)
        if (hidden := keys.hide(text)) != text:
            record.exc_info, record.exc_text = None, hidden
    return True
