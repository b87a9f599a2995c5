"""Collects what a trial prints."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultsearch.redaction import redacted

# Of a longer output, the first and the last half of this are kept.
LONGEST_OUTPUT = 64_000
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What a progress bar has written over.
OVERWRITTEN = re.compile(r"(?m)^.*\r(?=[^\r\n])")


@dataclass
class Output:
    """`text` is complete once the block that gave this has ended."""

    text: str = ""


def tidied(text: str) -> str:
    """An output as it is stored: as a terminal would show it, short, and without credentials."""
    text = redacted(OVERWRITTEN.sub("", COLOURS.sub("", text)).replace("\r", ""))
    if (excess := len(text) - LONGEST_OUTPUT) > 0:
        half = LONGEST_OUTPUT // 2
        return f"{text[:half]}\n[{excess:,} characters are left out]\n{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


class _Tee:
    """A stream that also keeps what is written to it."""

    def __init__(self, stream: Any, parts: list[str]) -> None:
        self._stream, self._parts = stream, parts

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        self._parts.append(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def copied_output() -> Iterator[Output]:
    """Copies what Python code prints or logs. It is still shown, so that a debugger works."""
    output = Output()
    parts: list[str] = []
    with ExitStack() as restore:
        # A handler holds on to the stream that it was made with.
        for handler in logging.getLogger().handlers:
            if type(handler) is logging.StreamHandler and handler.stream in (
                sys.stdout,
                sys.stderr,
            ):
                restore.callback(handler.setStream, handler.setStream(_Tee(handler.stream, parts)))
        restore.enter_context(redirect_stdout(_Tee(sys.stdout, parts)))
        restore.enter_context(redirect_stderr(_Tee(sys.stderr, parts)))
        yield output
    output.text = "".join(parts)


@contextmanager
def diverted_output(file: Path) -> Iterator[Output]:
    """Sends all that the process prints, from C too, to a file that is left only if it dies."""
    output = Output()
    with ExitStack() as restore:
        target = restore.enter_context(file.open("wb")).fileno()
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            restore.callback(os.close, original := os.dup(descriptor))
            restore.callback(os.dup2, original, descriptor)
            restore.callback(stream.flush)
            os.dup2(target, descriptor)
        yield output
    output.text = read_output(file)
    file.unlink(missing_ok=True)


def read_output(file: Path) -> str:
    return file.read_bytes().decode(errors="replace") if file.is_file() else ""
