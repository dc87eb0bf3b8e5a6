"""Kernels, and where in the user's file their text stands."""

import linecache
import re
import sys
from types import FrameType

from ._core import ArgumentError, Kernel

_LINES_TRIED = 16
_TELLING_LENGTH = 8  # of a line that is unlikely to be found by chance


def kernel(parameters: str, body: str, *, helpers: str = "", returns: str = "", name: str = "") -> Kernel:
    """Makes a kernel from a C++ parameter list and body. It is compiled when first called, and cached on disk.

    `helpers` holds types, constants and TANDEM_FN functions for the body. `returns` is a number type, by default that
    of the return statements. `name` is for errors and reports.
    """
    texts = {"parameters": parameters, "body": body, "helpers": helpers, "returns": returns, "name": name}
    for argument, text in texts.items():
        if not isinstance(text, str):
            raise ArgumentError(f"{argument} is of type {type(text).__name__}, and must be a string")
    caller = sys._getframe(1)
    return Kernel(parameters, _located(body, caller), _located(helpers, caller), returns, name)


def _located(text: str, caller: FrameType) -> tuple[str, str, int]:
    """The text with its file and first line, if the caller's file holds it."""
    file = caller.f_code.co_filename
    source = "".join(linecache.getlines(file, caller.f_globals)) if text else ""
    # An f-string, or text that was dedented, is not there as it is, but some of its lines are.
    lines = sorted(enumerate(line.strip() for line in text.split("\n")), key=lambda each: -len(each[1]))
    for offset, part in [(0, text), *(each for each in lines[:_LINES_TRIED] if len(each[1]) >= _TELLING_LENGTH)]:
        starts = [source.count("\n", 0, found.start()) + 1 - offset for found in re.finditer(re.escape(part), source)]
        if source and (starts := [line for line in starts if line > 0]):
            name = file.encode(errors="backslashreplace").decode()
            return text, name, min(starts, key=lambda line: (abs(line - caller.f_lineno), -line))
    return text, "", 1
