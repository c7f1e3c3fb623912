"""`peteos-workbench export`: writes a trace to standard output in another format."""

import argparse
import os
import sys
from collections.abc import Iterable, Sequence

from peteos.trace import Trace, TraceError, export

_CLOSED_PIPE = 141
"""What a shell reports for a program whose reader has gone."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="peteos-workbench export", description="Write a trace to standard output, as UTF-8."
    )
    parser.add_argument("trace", metavar="TRACE", help="a .ptrace file")
    parser.add_argument("--format", required=True, choices=("jsonl", "markdown", "otlp"))
    parser.add_argument(
        "--run", default="", metavar="ID", help="one run with its sub-agents: its id, or `last`"
    )
    parser.add_argument("--content", action="store_true", help="otlp: add prompts, arguments and results")
    return parser


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.content and options.format != "otlp":
        parser.error("--content is for otlp; the other formats always have it")
    try:
        with Trace(options.trace) as trace:
            _write(export(trace, options.format, options.run, content=options.content))
    except BrokenPipeError:
        return _CLOSED_PIPE
    except KeyboardInterrupt:
        return 130
    except (TraceError, ImportError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    return 0


def _write(pieces: Iterable[str]) -> None:
    out = sys.stdout.buffer
    try:
        for piece in pieces:
            data = memoryview(piece.encode())
            while data:  # With `python -u`, a write may take only a part.
                data = data[out.write(data) :]
        out.flush()
    except OSError:
        # Python flushes once more at exit, and would print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
        raise
