"""DLPack on the GPU. NumPy makes and takes the capsules, with the GPU's addresses, and never reads an element."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from . import _core
from ._foreign import DLPACK_REFUSALS

HOST = (1, 0)
_CUDA, _CUDA_MANAGED = 2, 13
_DEFAULT_STREAM = 1  # CUDA's legacy one


class _LentCopy(NamedTuple):
    """The GPU's copy of some cached elements, of which another library has a view."""

    runtime: weakref.ref[_core.Session]
    bounds: tuple[int, int]  # on the GPU
    original: _core.Exposure


_lent_copies: dict[int, _LentCopy] = {}  # by the id of the array that the library keeps


class _Capsule:
    """Gives NumPy a capsule that has been asked for already."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST


def is_on_gpu(data: Any, runtime: _core.Session) -> bool:
    """Whether this is another library's tensor on the runtime's GPU."""
    if isinstance(data, (np.ndarray, _core.View)) or not hasattr(data, "__dlpack_device__"):
        return False
    try:
        kind, index = data.__dlpack_device__()
    except DLPACK_REFUSALS:
        return False
    return kind != HOST[0] and (_CUDA if kind == _CUDA_MANAGED else kind, index) == runtime._gpu


def elements_of(tensor: Any, subject: str) -> NDArray[Any]:
    """Its layout. Its library has the default stream wait for its work so far."""
    try:
        try:
            capsule = tensor.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:  # it knows only version 0
            capsule = tensor.__dlpack__(stream=_DEFAULT_STREAM)
        device = _core.relabel(capsule, HOST)
        try:
            return np.from_dlpack(_Capsule(capsule))
        finally:
            _core.relabel(capsule, device)
    except DLPACK_REFUSALS as why:
        raise _core.ArgumentError(f"{subject} cannot be used through DLPack ({why})") from why


def cached_original(elements: NDArray[Any], runtime: _core.Session) -> tuple[_core.Exposure, NDArray[Any]] | None:
    """If a tensor's contiguous elements are the GPU's copy of cached memory, gives that and the same elements of it."""
    low, high = byte_bounds(elements)
    for owner, (begin, end), original in _lent_copies.copy().values():
        if owner() is runtime and begin <= low < high <= end:
            return original, np.ndarray(elements.shape, elements.dtype, original.elements, low - begin)
    return None


def capsule_of(
    own: _core.View,
    runtime: _core.Session,
    device: tuple[int, int],
    stream: object,
    max_version: tuple[int, int] | None,
) -> object:
    """The array's tasks have finished when this returns, so no stream needs to wait."""
    if stream is not None and (not isinstance(stream, int) or stream < -1):
        raise _core.ArgumentError(f"stream is {stream!r}, and must be None, -1 or the number of a CUDA stream")
    layout = own._elements
    lent = np.ndarray(layout.shape, layout.dtype, runtime._lend_on_gpu(own, stream in (None, 0, _DEFAULT_STREAM)))
    lent.flags.writeable = layout.flags.writeable
    if own._memory == "cached":
        _lent_copies[id(lent)] = _LentCopy(weakref.ref(runtime), byte_bounds(lent), _core.Exposure(own))
        weakref.finalize(lent, _lent_copies.pop, id(lent))
    capsule = lent.__dlpack__(max_version=max_version)
    _core.relabel(capsule, device)
    return capsule
