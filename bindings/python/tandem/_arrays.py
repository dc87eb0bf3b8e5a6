"""Arrays whose parts tasks can depend on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _dlpack
from ._foreign import refuse_subclasses, to_read

Memory = Literal["shared", "device", "cached"]


if TYPE_CHECKING:

    class _Operand(_core.View, NDArrayOperatorsMixin): ...

else:  # a class that derives from one of nanobind's can have no second base
    _operators = {name: each for name, each in vars(NDArrayOperatorsMixin).items() if callable(each)}
    _Operand = type("_Operand", (_core.View,), {"__slots__": (), **_operators})


class Array(_Operand):
    """C-contiguous elements in a runtime's memory, which lasts until the tasks that view it have finished.

    A contiguous slice is an Array too, and has its own dependencies. `numpy.asarray` and DLPack wait for the tasks that
    view the array, and give the same memory. While such a view is alive, kernels and copies on its bytes wait too.
    Operators and ufuncs wait likewise, and are then NumPy's.
    """

    __slots__ = ("_runtime",)

    def __init__(self, runtime: _core.Session, elements: NDArray[Any], memory: Memory, borrowed: bool) -> None:
        # For device memory, `elements` only does the arithmetic of shapes, and is never read.
        _core.View.__init__(self, elements, runtime, memory, borrowed)
        self._runtime = runtime

    @property
    def shape(self) -> tuple[int, ...]:
        return self._elements.shape

    @property
    def size(self) -> int:
        return self._elements.size

    @property
    def ndim(self) -> int:
        return self._elements.ndim

    @property
    def nbytes(self) -> int:
        return self._elements.nbytes

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._elements.dtype

    @property
    def memory(self) -> Memory:
        return self._memory

    def reshape(self, *shape: int | tuple[int, ...]) -> Array:
        """The same elements in another shape."""
        return self._with(self._elements.reshape(*shape))  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Any:
        """The rest of a NumPy array's members, such as `sum` and `tolist`, once the array's tasks have finished."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'Array' object has no attribute {name!r}")
        return getattr(np.asarray(self), name)

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self)) if self._elements.ndim < 2 else (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """A contiguous part is an Array. For anything else this waits, and gives what NumPy gives."""
        part = self._part(key)
        if part is None or not part.flags.c_contiguous:
            return np.asarray(self)[key]
        return self._with(part) if part.ndim else self._with(part)._settled()[()]

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        """Waits for the tasks that view those elements, then writes them."""
        refuse_subclasses(values, "what is assigned")
        part = self._part(key)
        if part is None or not part.flags.c_contiguous:
            self._assign(key, values)
        else:
            self._with(part)._assign(..., values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._settled()
        if self._runtime._has_lent(self._extent):
            return self._snapshot(dtype, copy)
        elements, exposure = self._exposed()
        exposure.announce()
        return np.array(elements, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        targets = options.get("out", ())
        if targets:
            options["out"] = tuple(map(_settled, targets))
        if "where" in options:
            options["where"] = _settled(options["where"])
        result = getattr(ufunc, method)(*map(_settled, inputs), **options)
        return targets[0] if len(targets) == 1 else result  # so that x += 1 leaves x an Array

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __dlpack__(
        self,
        *,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
        **ordering: Any,
    ) -> Any:
        """Cached memory is on both sides. A consumer that names no stream and no device, as NumPy, gets the host's."""
        if unknown := ordering.keys() - {"stream"}:
            raise TypeError(f"__dlpack__() got an unexpected keyword argument {unknown.pop()!r}")
        gpu = self.__dlpack_device__()
        wants_gpu = tuple(dl_device) == gpu if dl_device else bool(ordering) or self._memory == "device"
        if gpu == _dlpack.HOST or not wants_gpu:
            stream = ordering.get("stream") if gpu == _dlpack.HOST else None
            return np.asarray(self).__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)
        lent = self._copy_on_gpu() if copy else self
        return _dlpack.capsule_of(lent, self._runtime, gpu, ordering.get("stream"), max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (self._memory != "shared" and self._runtime._gpu) or _dlpack.HOST

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Array belongs to its runtime; pickle or copy numpy.asarray of it")

    def __repr__(self) -> str:
        """With its values, for which it waits, unless Python cannot read them."""
        facts = f"shape={self.shape}, dtype={self.dtype}, memory={self._memory!r}"
        return _with_values("tandem.Array(", self, facts)

    def __str__(self) -> str:
        return str(self._settled()) if self._is_readable() else repr(self)

    def _is_readable(self) -> bool:
        owner = self._runtime
        is_out_of_reach = self._memory == "device" or (owner._inherited and not self._is_own_copy())
        return not (is_out_of_reach or owner._is_recording)

    def _is_own_copy(self) -> bool:
        """Whether this process was forked, and has all the values in its copy of the host's memory."""
        return self._runtime._inherited and not (self._memory == "cached" and self._runtime._has_cached_memory)

    def _with(self, elements: NDArray[Any]) -> Array:
        """An Array of some of the same memory."""
        return Array._part_of(self, self._runtime, elements)

    @staticmethod
    def _part_of(whole: _core.View | _core.Exposure, runtime: _core.Session, elements: NDArray[Any]) -> Array:
        made = Array.__new__(Array)
        _core.View.__init__(made, elements, whole)
        made._runtime = runtime
        return made

    def _settled(self) -> NDArray[Any]:
        """The elements, once their tasks have finished. No view of them may be kept."""
        if self._memory == "device":
            raise _core.Error("only the GPU can read an array in device memory; bring it back with Runtime.copy")
        if not (self._runtime.closed or self._is_own_copy()):
            self._runtime._wait_for(self._extent)
        return self._elements

    def _assign(self, key: Any, values: ArrayLike) -> None:
        self._settled()[key] = values
        self._runtime._hand_back(self._extent)

    def _snapshot(self, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
        """In place of a view, which would not see what another library writes on the GPU."""
        if copy is False:
            raise ValueError("another library has this Array on the GPU, so NumPy can only have a copy")
        values = np.array(self._elements, dtype)
        values.flags.writeable = bool(copy)
        return values

    def _copy_on_gpu(self) -> Array:
        storage = self._runtime._allocate(self.nbytes, "device", "", "for_tasks")
        made = Array(self._runtime, np.ndarray(self.shape, self.dtype, storage), "device", borrowed=False)
        self._runtime._copy(self, made)
        return made

    def _exposed(self) -> tuple[NDArray[Any], _core.Exposure]:
        """A view of the elements, and what lives as long as that or any view of it."""
        exposure = _core.Exposure(self)
        return np.ndarray(self.shape, self.dtype, exposure), exposure  # type: ignore[arg-type]

    def _part(self, key: Any) -> NDArray[Any] | None:
        """What `key` selects, if finding that reads no element."""
        if type(key) is slice:
            return self._elements[key]
        keys = key if isinstance(key, tuple) else (key,)
        if not all(type(each) in (int, slice) or isinstance(each, np.integer) for each in keys):
            return None
        return self._elements[(*keys, ...)]


class Columns:
    """An array of a structured dtype, with each field in an Array of its own."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], columns: dict[str, Array]) -> None:
        self.shape = shape
        self.dtype = dtype
        self._columns = columns

    def __len__(self) -> int:
        return self.shape[0]

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: slice) -> Columns: ...
    @overload
    def __getitem__(self, key: int) -> np.void: ...
    def __getitem__(self, key: str | slice | int) -> Any:
        """A column, some adjacent rows, or a read-only copy of one row."""
        if isinstance(key, str):
            return self._columns[key]
        rows = range(len(self))[key]
        if isinstance(rows, int):
            row = np.asarray(self[rows : rows + 1])
            row.flags.writeable = False  # to assign to a field of it would change nothing
            return row[0]
        if rows.step != 1:
            raise _core.ArgumentError("a slice of Columns cannot have a step; slice numpy.asarray of them")
        columns = {name: column[key] for name, column in self._columns.items()}
        return Columns((len(rows), *self.shape[1:]), self.dtype, columns)

    def __setitem__(self, key: str | slice | int, values: Any) -> None:
        """Waits for the tasks that view a column or some rows, then writes them."""
        if isinstance(key, str):
            self._columns[key][:] = values
            return
        refuse_subclasses(values, "what is assigned")
        rows = np.asarray(values, self.dtype)
        for name, column in self._columns.items():
            column[key] = rows[name]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Columns become rows only by a copy; take one column, which needs none")
        rows = np.zeros(self.shape, self.dtype)
        for name, column in self._columns.items():
            rows[name] = np.asarray(column)
        return np.asarray(rows, dtype)

    def __repr__(self) -> str:
        return _with_values("tandem.Columns(", self, f"shape={self.shape}, dtype={self.dtype}")

    def _is_readable(self) -> bool:
        return all(column._is_readable() for column in self._columns.values())


def _with_values(opening: str, data: Array | Columns, facts: str) -> str:
    if not data._is_readable():
        return f"{opening}{facts})"
    return f"{opening}{np.array2string(np.asarray(data), separator=', ', prefix=opening)}, {facts})"


def _settled(operand: object) -> object:
    return np.asarray(operand) if isinstance(operand, Array) else operand


def borrowed_from_gpu(runtime: _core.Session, elements: NDArray[Any], subject: str, name: str = "") -> Array:
    """Another library's memory, once that has done its work so far.

    Its view of a cached Array gives that part of the Array, since tasks tell what overlaps by the host's addresses.
    """
    if not elements.flags.c_contiguous:
        raise _core.ArgumentError(f"{subject} is strided, and must be C-contiguous; copy it with Runtime.array")
    if found := _dlpack.cached_original(elements, runtime):
        whole, own = found
        own.flags.writeable = elements.flags.writeable
        return Array._part_of(whole, runtime, own)
    own = np.ndarray(elements.shape, elements.dtype, runtime._borrow_from_gpu(_core.View(elements), name))
    own.flags.writeable = elements.flags.writeable
    return Array(runtime, own, "device", borrowed=True)


def for_one_call(runtime: _core.Session, data: Any, subject: str, *, is_written: bool) -> Any:
    """Makes a tensor on the GPU an Array whose calls wait, since its library will not. Anything else is unchanged."""
    if not _dlpack.is_on_gpu(data, runtime):
        return data
    elements = _dlpack.elements_of(data, subject)
    if not is_written and not (elements.ndim and elements.flags.c_contiguous and elements.flags.aligned):
        return to_read(data, subject, from_gpu=True)
    made = borrowed_from_gpu(runtime, elements, subject)
    if made.memory == "device":  # calls on cached memory wait already, for as long as the tensor is alive
        made._expose_for_good()
    return made


def exposure_behind(elements: NDArray[Any]) -> _core.Exposure | None:
    """None unless the array is a view of an Array."""
    base: object = elements
    while isinstance(base, np.ndarray):
        base = base.base
    return base if isinstance(base, _core.Exposure) else None


def memory_behind(elements: NDArray[Any]) -> NDArray[Any]:
    """An array that keeps the same memory alive, but does not count as a view of an Array."""
    exposure = exposure_behind(elements)
    return exposure.elements if exposure else elements


def extent_of(data: Array | NDArray[Any]) -> tuple[int, int]:
    """The address and number of the bytes that an array spans."""
    if isinstance(data, Array):
        return data._extent
    low, high = byte_bounds(data)
    return low, high - low if data.size else 0
