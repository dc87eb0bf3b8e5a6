"""Makes a kernel's arguments fit its parameters, as a NumPy ufunc would. Those that fit already never come here."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _foreign
from ._arrays import Array, for_one_call
from ._core import ArgumentError, Task
from ._functions import In, Out

if TYPE_CHECKING:
    from ._runtime import Runtime

_AnyArray: TypeAlias = Array | NDArray[Any]
_Shape: TypeAlias = tuple[int, ...]

_NUMBER_KINDS = "biufc"
_KERNEL_DTYPES = frozenset(map(np.dtype, "?bhiqBHIQefdFD"))


class Slot(NamedTuple):
    """A parameter or one field of it, with its argument. `out` comes last and has no dtype. A map's is a result."""

    subject: str
    role: Literal["value", "input", "output", "result"]
    dtype: np.dtype[Any] | None
    given: Any


def adapt(rt: Runtime, slots: list[Slot], is_loop: bool, n: int | _Shape | None, on_gpu: bool, after: Any) -> list[Any]:
    """A number, a task or an array for each slot. `n` is the length or shape of a loop, unless it is a map."""
    _refuse_other_labels(slots)
    slots = [slot._replace(given=_number_or_array(rt, slot)) for slot in slots]
    on_gpu = on_gpu or any(isinstance(slot.given, Array) and slot.given.memory == "device" for slot in slots)
    shape = _shape_of_loop(slots, n) if is_loop else None

    def fitted(slot: Slot) -> Any:
        if rt._is_recording and isinstance(slot.given, Array):
            _refuse_conversion(slot, shape)
        if slot.role == "output" or slot.dtype is None or not _is_array(slot.given):
            return slot.given
        if slot.role == "input":
            return converted(rt, slot.given, slot.dtype, slot.given.shape, on_gpu=on_gpu, after=after)
        if shape is None and slot.given.ndim:
            raise ArgumentError(f"{slot.subject} must be one number, not an array")
        if shape is None:
            return slot.given[()]
        return converted(rt, slot.given, slot.dtype, shape, on_gpu=on_gpu, after=after)

    return [fitted(slot) for slot in slots]


def converted(
    rt: Runtime, source: _AnyArray, dtype: np.dtype[Any], shape: _Shape, *, on_gpu: bool = False, after: Any = None
) -> _AnyArray:
    """The source as contiguous elements of that dtype and shape: itself if it can be, or else a new Array.

    A task makes the copy, and so follows the source's earlier writers. It is awaited if NumPy can reach the source.
    """
    elements = source._elements if isinstance(source, Array) else source
    is_reached = isinstance(source, Array) or not on_gpu
    fits = elements.dtype == dtype and elements.flags.c_contiguous and elements.flags.aligned
    if fits and is_reached and source.size == math.prod(shape):
        return source.reshape(shape)

    memory = source.memory if isinstance(source, Array) else "cached"
    if memory == "device":
        fetched = rt._new(source.shape, source.dtype, "shared", "", "for_tasks")
        target = rt._new(shape, dtype, memory, "", "for_tasks")
        rt.copy(source, fetched)
        rt.copy(converted(rt, fetched, dtype, shape), target)
        return target
    target = rt._new(shape, dtype, memory, "", "for_host")
    task = rt.submit(_assign, source, target, name="convert", after=after)
    if not isinstance(source, Array) or source._is_exposed:
        task.get()
    return target


def _refuse_conversion(slot: Slot, shape: _Shape | None) -> None:
    """A copy would be made once, while recording, and would miss the values that each replay should see."""
    is_broadcast = slot.role == "value" and shape is not None and slot.given.size != math.prod(shape)
    if is_broadcast or (slot.dtype is not None and slot.given.dtype != slot.dtype):
        raise ArgumentError(f"{slot.subject} would have to be converted or broadcast, which cannot be recorded")


def _assign(source: In[np.generic], target: Out[np.generic]) -> None:
    target[...] = source


def _is_array(given: object) -> bool:
    return isinstance(given, (Array, np.ndarray))


def _number_or_array(rt: Runtime, slot: Slot) -> Any:
    """Refuses whatever could not be converted without changing its meaning."""
    subject, role, dtype, given = slot
    if isinstance(given, Array) and given._runtime is not rt:
        raise ArgumentError(f"{subject} belongs to another Runtime; copy it with Runtime.array")
    is_time = isinstance(given, np.timedelta64)
    if isinstance(given, (int, float, complex, np.number, np.bool)) and not is_time:
        return _number(slot)
    if isinstance(given, Task):
        if dtype is None:
            raise ArgumentError(f"{subject} is a Task, and must be an array")
        if not given._is_kernels:
            raise ArgumentError(f"{subject} cannot be this Task, since only a kernel's gives a number; pass its get()")
        return given
    if rt._is_recording and not isinstance(given, Array):
        raise ArgumentError(f"{subject} must be a number or an Array to be recorded; make one first with Runtime.array")
    given = for_one_call(rt, given, subject, is_written=role in ("output", "result"))
    if role == "output" or dtype is None:
        return _output(slot._replace(given=given))

    elements = given if isinstance(given, Array) else _foreign.to_read(given, subject)
    if elements.dtype.kind not in _NUMBER_KINDS:
        if elements.ndim or _is_array(given):
            raise ArgumentError(f"{subject} has dtype {elements.dtype}, and must hold numbers")
        raise ArgumentError(f"{subject} is of type {type(given).__name__}, and must be a number or an array")
    if isinstance(given, (list, tuple, range)):
        return rt.array(listed(given, dtype, subject))
    if role == "value" and not elements.ndim and not isinstance(elements, Array) and elements.dtype != dtype:
        return listed(elements.item(), dtype, subject)
    if not np.can_cast(elements.dtype, dtype):
        raise ArgumentError(
            f"{subject} has dtype {elements.dtype}, which cannot be cast safely to {dtype}; "
            "convert it with astype, or change the parameter's type"
        )
    return elements


def _number(slot: Slot) -> Any:
    subject, role, dtype, given = slot
    if role != "value" or dtype is None:
        raise ArgumentError(f"{subject} is a number, and must be an array")
    if isinstance(given, int) and not -(1 << 63) <= given < 1 << 64:
        if dtype.kind not in "fc" or given.bit_length() > 1023:
            raise ArgumentError(f"{subject} does not fit in 64 bits")
        return float(given)
    if isinstance(given, np.inexact):  # a long double has no item() that C++ takes
        return complex(given) if isinstance(given, np.complexfloating) else float(given)
    return given


def listed(given: Any, dtype: np.dtype[Any], subject: str) -> NDArray[Any]:
    """Python's numbers have no dtype, so each is converted as a single one would be."""
    values = np.asarray(given)
    if values.dtype.kind != "c" or dtype.kind == "c":
        try:
            with np.errstate(invalid="ignore"):
                elements = np.array(given, dtype)
            if dtype.kind in "fc" or np.array_equal(elements, values):
                return elements
        except (OverflowError, ValueError):
            pass
    raise ArgumentError(f"{subject} has a number that {dtype} cannot hold")


def _output(slot: Slot) -> _AnyArray:
    subject, _, dtype, given = slot
    elements = given._elements if isinstance(given, Array) else _foreign.in_place(given, subject)
    if elements.dtype not in (_KERNEL_DTYPES if dtype is None else [dtype]):
        wanted = "a number type in the machine's byte order" if dtype is None else dtype
        raise ArgumentError(f"{subject} has dtype {elements.dtype}, and must have {wanted} to be written in place")
    if not elements.flags.aligned:
        raise ArgumentError(f"{subject} is not aligned to its elements; copy it with Runtime.array")
    return given if isinstance(given, Array) else elements


def _refuse_other_labels(slots: list[Slot]) -> None:
    """pandas pairs elements by their labels, and a loop by their positions. So the two must agree."""
    seen: dict[int, Any] = {}  # by axis, from the last
    for slot in slots:
        axes = getattr(slot.given, "axes", None) if slot.role == "value" else None
        for axis, labels in enumerate(reversed(axes) if isinstance(axes, list) else ()):
            if hasattr(labels, "equals") and not labels.equals(seen.setdefault(axis, labels)):
                raise ArgumentError(
                    f"{slot.subject} has other labels than an earlier argument; "
                    "align them, or pass to_numpy() to pair their elements by position"
                )


def _shape_of_loop(slots: list[Slot], n: int | _Shape | None) -> _Shape:
    """What the arrays that stand for values broadcast to."""
    shape: _Shape = ()
    last = ""
    for subject, role, _, given in slots:
        if role not in ("value", "result") or not _is_array(given):
            continue
        try:
            joint = np.broadcast_shapes(shape, given.shape)
        except ValueError:
            raise ArgumentError(f"{subject} has shape {given.shape}, which does not broadcast with {shape}") from None
        if role == "result" and joint != given.shape:
            raise ArgumentError(f"{subject} has shape {given.shape}, but the arguments have {shape}")
        if isinstance(n, tuple) and not _broadcasts_to(joint, n):
            raise ArgumentError(f"{subject} has shape {given.shape}, which does not broadcast to the loop's {n}")
        shape, last = joint, subject if joint != shape else last
    if isinstance(n, tuple):
        return n
    if n is None or math.prod(shape) == n:
        return shape
    if math.prod(shape) != 1:
        raise ArgumentError(f"{last} makes the shape {shape}, but the loop has {n} indices")
    return (*shape, n)


def _broadcasts_to(shape: _Shape, target: _Shape) -> bool:
    return len(shape) <= len(target) and all(has in (1, wants) for has, wants in zip(shape[::-1], target[::-1]))
