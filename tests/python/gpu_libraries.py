"""Other libraries that have arrays on the GPU, behind one interface."""

import contextlib
import ctypes

import numpy as np
import pytest
from support import DEVICE

SIM, HOST = 12, 1  # as DLPack numbers them


def set_device(capsule, was, now):
    name_of, pointer_in = ctypes.pythonapi["PyCapsule_GetName"], ctypes.pythonapi["PyCapsule_GetPointer"]
    name_of.restype, pointer_in.restype = ctypes.c_char_p, ctypes.c_void_p
    name = name_of(ctypes.py_object(capsule))
    offset = {b"dltensor": 8, b"dltensor_versioned": 40}[name]
    device = ctypes.c_int32.from_address(pointer_in(ctypes.py_object(capsule), name) + offset)
    assert device.value == was
    device.value = now
    return capsule


class MockTensor:
    """A NumPy array that claims to be on sim, whose device memory is the host's."""

    def __init__(self, values):
        self.values = values

    def __getitem__(self, key):
        return MockTensor(self.values[key])

    def __dlpack_device__(self):
        return SIM, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (HOST, 0):
            return self.values.copy().__dlpack__(max_version=max_version)
        assert stream == 1
        return set_device(self.values.__dlpack__(max_version=max_version), HOST, SIM)


class Mock:
    """It has no streams, so it shows which bytes are used, and nothing of the order."""

    def __init__(self):
        if DEVICE != "sim":
            pytest.skip("the mock needs sim")

    def stream(self):
        return contextlib.nullcontext()

    def array(self, values):
        return MockTensor(np.array(values))

    def view(self, x, copy=None):
        class Adapter:
            def __dlpack__(self, **_):
                return set_device(x.__dlpack__(stream=1, max_version=(1, 0), copy=copy), SIM, HOST)

        assert x.__dlpack_device__() == (SIM, 0)
        return MockTensor(np.from_dlpack(Adapter()))

    def numpy(self, tensor):
        return tensor.values.copy()

    def address(self, tensor):
        return tensor.values.ctypes.data

    def add_late(self, tensor, amount):
        tensor.values += amount

    def fft(self, tensor):
        return MockTensor(np.fft.fft(tensor.values))


def on_cuda(module):
    if DEVICE != "cuda":
        pytest.skip("needs an NVIDIA GPU")
    return pytest.importorskip(module)


PAUSE_CYCLES = 40_000_000  # about 20 ms, which is far longer than any call of Tandem's that failed to wait
PAUSE = f'extern "C" __global__ void pause() {{ for (auto t = clock64(); clock64() - t < {PAUSE_CYCLES};) {{}} }}'


class CuPy:
    def __init__(self):
        self._cupy = on_cuda("cupy")
        self.array, self.numpy, self.view = self._cupy.array, self._cupy.asnumpy, self._cupy.from_dlpack
        self._pause = self._cupy.RawKernel(PAUSE, "pause")

    def stream(self):
        return self._cupy.cuda.Stream(non_blocking=True)

    def address(self, tensor):
        return tensor.data.ptr

    def add_late(self, tensor, amount):
        self._pause((1,), (1,), ())
        tensor += amount

    def fft(self, tensor):
        return self._cupy.fft.fft(tensor)


class PyTorch:
    def __init__(self):
        self._torch = on_cuda("torch")
        self.view, self.fft = self._torch.from_dlpack, self._torch.fft.fft

    def stream(self):
        return self._torch.cuda.stream(self._torch.cuda.Stream())

    def array(self, values):
        return self._torch.from_numpy(np.array(values)).cuda()

    def numpy(self, tensor):
        return tensor.cpu().numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    def add_late(self, tensor, amount):
        self._torch.cuda._sleep(PAUSE_CYCLES)
        tensor += amount
