"""Other libraries' arrays, and Python's sequences, as plain NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._core import ArgumentError, View

_DLPACK_HOSTS = (1, 3, 11)  # the CPU's memory, and what CUDA or ROCm has pinned of it
DLPACK_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)
_ONLY_ELEMENTS = (np.ndarray, np.memmap, np.recarray)  # these mean no more than their elements


def to_read(data: Any, subject: str, dtype: DTypeLike | None = None, *, from_gpu: bool = False) -> NDArray[Any]:
    """What `numpy.asarray` gives, which may be a copy. Errors call it `subject`."""
    if isinstance(data, View):  # which may raise a task's own error
        return np.asarray(data, dtype)
    refuse_subclasses(data, subject)
    if _is_tensor(data):
        try:
            is_far = from_gpu and data.__dlpack_device__()[0] not in _DLPACK_HOSTS
            data = np.from_dlpack(data, device="cpu") if is_far else np.from_dlpack(data)
        except DLPACK_REFUSALS as why:
            if not hasattr(data, "__array__"):
                advice = "" if from_gpu else "; copy it with Runtime.array"
                raise ArgumentError(f"{subject} cannot be read through DLPack ({why}){advice}") from why
    try:
        elements = np.asanyarray(data, dtype)
    except (TypeError, ValueError) as why:
        raise ArgumentError(f"{subject} cannot be read as an array: {why}") from why
    refuse_subclasses(elements, subject)
    return np.asarray(elements)


def in_place(data: Any, subject: str) -> NDArray[Any]:
    """The object's own memory, which must be C-contiguous."""
    refuse_subclasses(data, subject)
    try:
        if isinstance(data, np.ndarray):
            elements = np.asarray(data)
        else:  # __array__ does not say whether writing to its result changes the object
            elements = np.from_dlpack(data) if _is_tensor(data) else np.asarray(memoryview(data))
    except DLPACK_REFUSALS as why:
        kind = type(data).__name__
        raise ArgumentError(f"{subject} cannot be used in place, being a {kind}; copy it with Runtime.array") from why
    if not elements.flags.c_contiguous:
        raise ArgumentError(f"{subject} is strided, and must be C-contiguous; copy it with Runtime.array")
    if elements.dtype.hasobject:
        raise ArgumentError(f"{subject} has dtype {elements.dtype}, and must be plain data")
    return elements


def refuse_subclasses(data: object, subject: str) -> None:
    """A mask, a unit or a matrix's product would be lost, from the elements of a list too."""
    if isinstance(data, (list, tuple)):
        if any(issubclass(kind, (list, tuple, np.ndarray)) for kind in set(map(type, data))):
            for each in data:
                refuse_subclasses(each, subject)
    elif isinstance(data, np.ndarray) and type(data) not in _ONLY_ELEMENTS:
        is_masked = isinstance(data, np.ma.MaskedArray)
        advice = "pass its filled(value), or its data and its mask" if is_masked else "pass numpy.asarray of it"
        raise ArgumentError(f"{subject} has a {type(data).__name__}, which means more than its elements; {advice}")


def _is_tensor(data: object) -> bool:
    return hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray)
