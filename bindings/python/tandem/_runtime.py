"""The runtime. What a loop calls many times is in its base class, in C++."""

from __future__ import annotations

import math
import operator
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias, get_args, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _dlpack, _foreign
from ._arguments import Slot, adapt, converted, listed
from ._arrays import Array, Columns, Memory, borrowed_from_gpu, exposure_behind, extent_of, for_one_call
from ._core import ArgumentError, Graph, Task
from ._exit import close_at_exit
from ._functions import Access, Call
from ._report import Report, Table

if TYPE_CHECKING:
    from typing_extensions import Self

_Shape: TypeAlias = int | Sequence[int]
_Structured: TypeAlias = np.dtype[np.void] | list[tuple[str, Any]]

_MEMORIES = get_args(Memory)


class Stats(NamedTuple):
    """Counts since the runtime was made. A loop counts once."""

    cpu_tasks: int
    gpu_tasks: int
    steals: int
    batches: int
    bytes_copied: int


class Runtime(_core.Session):
    """A pool of threads, the devices beside it, and the memory they share. Any thread or task may call any method.

    The options are those of C++. `trace=True` keeps a trace for `report` and writes no file.
    """

    def __init__(
        self,
        threads: int = 0,
        devices: str = "auto",
        trace: bool | str | os.PathLike[str] = False,
        *,
        gpu_stack: int = 4096,
        cost_model: str | os.PathLike[str] = "",
        cache_bytes: int = 0,
        stall_seconds: float = 0,
    ) -> None:
        for option, value in ("threads", threads), ("gpu_stack", gpu_stack), ("cache_bytes", cache_bytes):
            if not isinstance(value, SupportsIndex) or value < 0:
                raise ArgumentError(f"{option} is {value!r}, and must be a whole number that is not negative")
        if not isinstance(devices, str):
            raise ArgumentError(f"devices is {devices!r}, and must be a string such as 'auto' or 'none'")
        file = os.devnull if trace is True else os.fspath(trace or "")
        super().__init__(threads, devices, file, gpu_stack, os.fspath(cost_model), cache_bytes, stall_seconds)
        # Those that tasks have kept. Kernels that were submitted before then did not know to bring their results back.
        self._late_views: weakref.WeakValueDictionary[int, _core.Exposure] = weakref.WeakValueDictionary()
        close_at_exit(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def zeros(self, shape: _Shape, dtype: _Structured, *, memory: Memory = ..., name: str = ...) -> Columns: ...
    @overload
    def zeros(self, shape: _Shape, dtype: DTypeLike = ..., *, memory: Memory = ..., name: str = ...) -> Array: ...
    def zeros(self, shape: _Shape, dtype: DTypeLike = float, *, memory: Memory = "cached", name: str = "") -> Any:
        """A new array. Reports call it by `name`. For a structured dtype, the result is Columns."""
        return self._new_as_asked(shape, dtype, memory, name, "zeros")

    @overload
    def empty(self, shape: _Shape, dtype: _Structured, *, memory: Memory = ..., name: str = ...) -> Columns: ...
    @overload
    def empty(self, shape: _Shape, dtype: DTypeLike = ..., *, memory: Memory = ..., name: str = ...) -> Array: ...
    def empty(self, shape: _Shape, dtype: DTypeLike = float, *, memory: Memory = "cached", name: str = "") -> Any:
        """Like `zeros`, but its values are unspecified, so it can have the memory of an array that was dropped."""
        return self._new_as_asked(shape, dtype, memory, name, "for_tasks")

    @overload
    def array(self, data: NDArray[np.void], *, memory: Memory = ..., name: str = ...) -> Columns: ...  # type: ignore[overload-overlap]
    @overload
    def array(self, data: object, dtype: _Structured, *, memory: Memory = ..., name: str = ...) -> Columns: ...
    @overload
    def array(self, data: object, dtype: DTypeLike | None = ..., *, memory: Memory = ..., name: str = ...) -> Array: ...
    def array(self, data: object, dtype: DTypeLike | None = None, *, memory: Memory = "cached", name: str = "") -> Any:
        """A new array that starts as a copy of `data`. For a structured dtype, the result is Columns."""
        values = _foreign.to_read(data, "data", dtype, from_gpu=True)
        made = self._new_as_asked(values.shape, values.dtype, memory, name, "for_host")
        self._fill(made, values)
        return made

    def share(self, data: object, *, name: str = "") -> Array:
        """Lets the GPU reach the memory of a NumPy array or a DLPack tensor, with no copy, while the result lives."""
        if isinstance(data, Array) and data._runtime is self:
            return data
        if _dlpack.is_on_gpu(data, self):
            return borrowed_from_gpu(self, _dlpack.elements_of(data, "data"), "data", name)
        lent = _core.View(_foreign.in_place(np.asarray(data) if isinstance(data, Array) else data, "data"))
        if lent._elements.dtype.names:
            raise ArgumentError("data is structured, and becomes columns only by a copy; use Runtime.array")
        if (exposure := exposure_behind(lent._elements)) and exposure.is_of(self):
            return Array._part_of(exposure, self, lent._elements)
        elements = np.ndarray(lent._elements.shape, lent._elements.dtype, self._share(lent, name))
        elements.flags.writeable = lent._elements.flags.writeable
        return Array(self, elements, "shared", borrowed=True)

    def copy(self, source: object, target: object) -> Task[None]:
        """A task that copies between two arrays of one size, in any kinds of memory. One of them may be flat."""
        for argument, given in ("source", source), ("target", target):
            if isinstance(given, Array) and given._runtime is not self:
                raise ArgumentError(f"{argument} belongs to another Runtime; copy it with Runtime.array")
        source = for_one_call(self, source, "source", is_written=False)
        target = for_one_call(self, target, "target", is_written=True)
        read = source if isinstance(source, Array) else _foreign.to_read(source, "source")
        written = _view_of(target if isinstance(target, Array) else _foreign.in_place(target, "target"))
        size, dtype, shape = written._elements.size, written._elements.dtype, written._elements.shape
        if isinstance(source, (list, tuple, range)) and {read.dtype.kind, dtype.kind} <= set("biufc"):
            read = listed(source, dtype, "source")
        if read.size != size or not np.can_cast(read.dtype, dtype):
            raise ArgumentError(f"source has {read.size} elements of {read.dtype}, and target has {size} of {dtype}")
        has, wants = ([length for length in each if length != 1] for each in (read.shape, shape))
        if has != wants and min(len(has), len(wants)) > 1:
            raise ArgumentError(f"source has shape {read.shape}, and target has {shape}; reshape one of them")
        if not written._elements.flags.writeable:
            raise ArgumentError("target is read-only")
        return self._copy(_view_of(converted(self, read, dtype, read.shape)), written)

    @contextmanager
    def record(self) -> Iterator[Graph]:
        """Within the block, this thread's kernel calls do not run, but are added to a Graph for `replay`."""
        graph, is_complete = Graph(), False
        self._begin_recording(graph)
        try:
            yield graph
            is_complete = True
        finally:
            self._end_recording(is_complete)

    def wait(self, data: Array | Columns | NDArray[Any] | None = None) -> None:
        """Waits for every task so far, or only for those that view `data`, and raises the earliest untaken error.

        Inside a task, it waits for that task's children.
        """
        if data is None:
            self._wait()
            for view in self._late_views.valuerefs() if self._late_views else ():
                if exposure := view():
                    self._wait_for(extent_of(exposure.elements))
        elif isinstance(data, Columns):
            for column in data._columns.values():
                self.wait(column)
        elif isinstance(data, (Array, np.ndarray)):
            self._wait_for(extent_of(data))
        else:
            raise ArgumentError(f"data is of type {type(data).__name__}, and must be an array; a Task has get()")

    def stats(self) -> Stats:
        return Stats(*self._stats())

    def report(self) -> Report:
        """Where the finished tasks ran and why. A notebook shows it with a timeline. It needs the option `trace`."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            opening, tables = self._report(str(page))
            return Report(opening, [Table(*each) for each in tables], page.read_text("utf-8"))

    def _fill(self, target: Array | Columns, values: NDArray[Any]) -> None:
        if isinstance(target, Columns):
            for field, column in target._columns.items():
                self._fill(column, values[field])
        elif target.memory == "device":
            self.copy(values, target)
        else:
            target._settled()[...] = values

    def _new_as_asked(
        self, shape: _Shape, dtype: DTypeLike, memory: Memory, name: str, contents: _core._Contents
    ) -> Any:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
        element = np.dtype(dtype)
        if memory not in _MEMORIES:
            raise ArgumentError(f"memory is {memory!r}; the choices are {', '.join(_MEMORIES)}")
        if element.hasobject or element.itemsize == 0:
            raise ArgumentError(f"dtype is {element}, and must be plain data of a fixed size")
        if min(sizes, default=0) < 0 or math.prod(sizes) * element.itemsize >= 1 << 63:
            raise ArgumentError(f"shape is {shape}, which no array can have")
        if element.names:
            columns = {
                field: self._new_as_asked(sizes, element[field], memory, name and f"{name}.{field}", contents)
                for field in element.names
            }
            return Columns(sizes, element, columns)
        return self._new(sizes, element, memory, name, contents)

    def _new(
        self, shape: Sequence[int], dtype: np.dtype[Any], memory: Memory, name: str, contents: _core._Contents
    ) -> Array:
        storage = self._allocate(math.prod(shape) * dtype.itemsize, memory, name, contents)
        return Array(self, np.ndarray(shape, dtype, storage), memory, borrowed=False)

    def _adapt(self, slots: list[Any], is_loop: bool, n: Any, on_gpu: bool, after: object) -> list[Any]:
        return adapt(self, [Slot(*each) for each in slots], is_loop, n, on_gpu, after)

    def _submit_function(
        self, function: Callable[..., Any], arguments: tuple[object, ...], name: str, after: object
    ) -> Task[Any]:
        call = Call(self, function, arguments)
        earlier = [] if after is None else list(after) if isinstance(after, Iterable) else [after]
        read, written, updated = (call.extents[access] for access in Access)
        return self._submit_bound(
            call, read, written, updated, call.borrowed, name or call.name, earlier + call.producers
        )


def _view_of(data: Array | NDArray[Any]) -> _core.View:
    return data if isinstance(data, Array) else _core.View(data)
