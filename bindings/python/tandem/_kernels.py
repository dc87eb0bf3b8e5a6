"""Kernels, and where in the user's file their text stands."""

import linecache
import re
import sys
from types import FrameType

from ._core import ArgumentError, Kernel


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
    """The text with its file and first line, if the caller's file holds it as it is."""
    file = caller.f_code.co_filename
    source = "".join(linecache.getlines(file, caller.f_globals)) if text else ""
    lines = [source.count("\n", 0, found.start()) + 1 for found in re.finditer(re.escape(text), source)]
    if not source or not lines:
        return text, "", 1
    return text, file, min(lines, key=lambda line: (abs(line - caller.f_lineno), -line))
