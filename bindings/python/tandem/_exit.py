"""Finishes every runtime's tasks before the interpreter is taken apart, since they may need it."""

import atexit
import os
import signal
import sys
import traceback
import weakref

from . import _core

_runtimes: weakref.WeakSet[_core.Session] = weakref.WeakSet()
_too_late = False


def close_at_exit(runtime: _core.Session) -> None:
    if _too_late:
        runtime.close()
        raise _core.Error("the interpreter is exiting; register atexit handlers that use Tandem after importing it")
    _runtimes.add(runtime)


@atexit.register
def _close_all() -> None:
    global _too_late
    while _runtimes:  # tasks may make more
        runtime = _runtimes.pop()
        try:
            runtime.close()
        except BaseException:  # noqa: BLE001 - whatever a task raised
            traceback.print_exc()
            if not runtime.closed:
                _end_as_interrupted()
    _too_late = True
    _core.catch_up()


def _end_as_interrupted() -> None:
    """Running tasks cannot be stopped, and the interpreter cannot be taken apart under them."""
    try:
        sys.stdout.flush()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
        os._exit(128 + signal.SIGINT)  # if the signal is blocked
