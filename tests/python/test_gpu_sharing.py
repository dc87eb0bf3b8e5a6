"""DLPack on the GPU, with CuPy and PyTorch. On sim, a mock stands for them."""

import gc
import threading
import time
import weakref

import numpy as np
import pytest
from gpu_libraries import CuPy, Mock, MockTensor, PyTorch
from support import DEVICE, PATIENCE, ramp, saxpy, square, subtract

import tandem


@pytest.fixture(params=[Mock, CuPy, PyTorch])
def other(request):
    return request.param()


@pytest.fixture(params=["default stream", "own stream"])
def streaming(request, other):
    if request.param == "default stream":
        yield other
    else:
        with other.stream():
            yield other


@pytest.fixture(params=["cached", "device"])
def memory(request):
    return request.param


def ones(rt, n=4):
    return rt.array(np.ones(n, np.float32))


def slow_task(rt):
    return rt.submit(time.sleep, 0.005)


def fetch(rt, x):
    values = np.empty(x.shape, x.dtype)
    rt.copy(x, values)
    return values.tolist()


@pytest.mark.parametrize("n", [4, 1 << 20])
def test_a_kernel_on_tensors_follows_their_work_and_precedes_the_next_line(rt, streaming, n):
    x, y = streaming.array(ramp(n) % 8), streaming.array(np.zeros(n, np.float32))
    for _ in range(2):  # the second has no compiler to wait for
        streaming.add_late(x, 1)
        rt.for_each(n, saxpy, 2, x, y, after=slow_task(rt))
    np.testing.assert_array_equal(streaming.numpy(y), 4 * (ramp(n) % 8) + 6)
    assert (rt.stats().gpu_tasks, rt.stats().bytes_copied) == (2, 0)


def test_tensors_are_mapped_converted_and_copied_as_numpys_arrays_are(rt, other):
    x, out = other.array(ramp(6).reshape(2, 3)), other.array(np.zeros((2, 3)))
    assert rt.map(square, x, out=out) is out
    assert other.numpy(out).tolist() == rt.map(square, x).tolist() == [[0, 1, 4], [9, 16, 25]]
    assert rt.map(square, x[:, ::2]).tolist() == [[0, 4], [9, 25]]
    assert fetch(rt, rt.map(subtract, x, x[1])) == [[-3] * 3, [0] * 3]
    assert rt.map(square, x[0][:0]).shape == (0,)
    rt.copy(rt.array(np.full(3, 7, np.float32)), x[0])
    assert other.numpy(x).tolist() == rt.array(x).tolist() == [[7] * 3, [3, 4, 5]]


def test_a_tensor_that_overlaps_the_output_is_read_as_it_was(rt, other):
    x = other.array(ramp(5000))
    rt.for_each(4999, saxpy, 1, x[:-1], x[1:])
    np.testing.assert_array_equal(other.numpy(x)[1:], 2 * ramp(4999) + 1)


def test_an_array_and_its_view_on_the_gpu_are_known_to_overlap(rt, other, memory):
    x = rt.array(ramp(5002), memory=memory)
    seen, expected = other.view(x[2:]), ramp(5002)
    rt.for_each(4999, saxpy, 1, seen[:-1], x[3:])
    rt.for_each(4999, saxpy, 1, x[2:-1], seen[1:])
    rt.for_each(4999, saxpy, 1, rt.share(seen[:-1]), x[3:])
    for _ in range(3):
        expected[3:] += expected[2:-1].copy()
    np.testing.assert_array_equal(other.numpy(seen), expected[2:])
    del seen
    assert fetch(rt, x) == expected.tolist()


def test_a_shared_view_of_a_cached_array_is_part_of_that_array(rt, other):
    y = rt.array(ramp(4))
    shared = rt.share(other.view(y)[1:])
    rt.for_each(3, saxpy, 1, ones(rt), shared, after=slow_task(rt))
    assert np.asarray(y, copy=False).tolist() == [0, 2, 3, 4]


def test_what_a_tensor_cannot_be_used_for_is_refused(rt, other):
    y = other.array(ramp(8))
    with pytest.raises(tandem.ArgumentError, match='"y" .* strided'):
        rt.for_each(4, saxpy, 1, ones(rt), y[::2])
    with pytest.raises(tandem.ArgumentError, match='"y" .* dtype float64'):
        rt.for_each(4, saxpy, 1, ones(rt), other.array(np.zeros(4)))
    with pytest.raises(tandem.ArgumentError, match='"y" .* the cores cannot reach'):
        rt.for_each(4, saxpy, 1, ones(rt), y, where="cpu")
    with pytest.raises(tandem.Error, match='outside "x"'):
        rt.for_each(8, saxpy, 0, ones(rt), y)
    assert other.numpy(y).tolist() == list(range(8))


def test_a_shared_tensor_is_an_array_in_place_whose_calls_return_at_once(rt, streaming):
    y, x = streaming.array(ramp(4)), ones(rt)
    streaming.add_late(y, 1)
    shared, go_on = rt.share(y), threading.Event()
    held = rt.submit(go_on.wait, PATIENCE)
    assert not rt.for_each(4, saxpy, 2, x, shared, after=held).done()
    go_on.set()
    assert (shared.memory, streaming.address(streaming.view(shared))) == ("device", streaming.address(y))
    assert streaming.numpy(y).tolist() == [3, 4, 5, 6]


def test_a_view_on_the_gpu_follows_the_tasks_and_stays_coherent(rt, streaming, memory):
    x, y = ones(rt), rt.array(ramp(4), memory=memory)
    rt.for_each(4, saxpy, 1, x, y, where="gpu", after=slow_task(rt))
    seen = streaming.view(y)
    assert streaming.numpy(seen).tolist() == [1, 2, 3, 4]
    copied = rt.stats().bytes_copied
    for _ in range(2):
        streaming.add_late(seen, 10)
        rt.for_each(4, saxpy, 1, x, y, where="gpu", after=slow_task(rt))
    assert streaming.numpy(seen).tolist() == [23, 24, 25, 26]
    streaming.add_late(seen, 100)
    del seen
    rt.for_each(4, saxpy, 1, x, y, where="gpu").get()
    assert rt.stats().bytes_copied == copied
    assert fetch(rt, y) == [124, 125, 126, 127]


def test_the_cores_and_python_take_turns_with_a_view_on_the_gpu(rt, streaming):
    x, y = ones(rt), rt.array(ramp(8))
    seen = streaming.view(y[2:6])
    with rt.record() as graph:
        rt.for_each(4, saxpy, 1, x, y[2:6])
    steps = [
        lambda: rt.for_each(4, saxpy, 1, x, y[2:6], where="cpu"),
        lambda: rt.submit(lambda each: np.add(each, 1, out=each), y[2:6]),
        lambda: y.__setitem__(slice(2, 6), np.asarray(y)[2:6] + 1),
        lambda: rt.copy(np.asarray(y[2:6]) + 1, y[2:6]),
        lambda: rt.replay(graph),
    ]
    for done, step in enumerate(steps, 1):
        streaming.add_late(seen, 10)
        step()
        assert streaming.numpy(seen).tolist() == [each + 11 * done for each in range(2, 6)]
    streaming.add_late(seen, 1)
    assert streaming.numpy(streaming.view(y)).tolist() == y.tolist() == [0, 1, 58, 59, 60, 61, 6, 7]


def test_an_array_has_views_on_one_side_at_a_time(rt, other):
    y = rt.array(ramp(4))
    on_host = np.from_dlpack(y)
    with pytest.raises(BufferError, match="NumPy view"):
        other.view(y)
    del on_host
    seen = other.view(y)
    with pytest.raises(ValueError, match="read-only"):
        y += 1
    with pytest.raises(ValueError, match="only have a copy"):
        np.asarray(y, copy=False)
    with pytest.raises(tandem.Error, match="do it outside"):
        rt.submit(lambda: y.tolist()).get()
    del seen
    y += 1
    assert y.tolist() == [1, 2, 3, 4]


def test_a_consumer_may_ask_for_a_copy_or_get_no_elements(rt, other, memory):
    y = rt.array(ramp(4), memory=memory)
    own = other.view(y, copy=True)
    other.add_late(own, 1)
    assert (other.numpy(own).tolist(), fetch(rt, y)) == ([1, 2, 3, 4], [0, 1, 2, 3])
    assert other.numpy(other.view(y[:0])).shape == (0,)


def test_a_view_on_the_gpu_outlives_its_array_and_its_runtime(other, memory):
    n = 1 << 20  # so that a new array could have its memory
    with tandem.Runtime(threads=2, devices=DEVICE) as rt:
        seen = other.view(rt.array(ramp(n), memory=memory))
        rt.for_each(n, saxpy, 1, ones(rt, n), rt.array(-ramp(n), memory=memory), where="gpu")
        kept = rt.zeros(4)
        other.add_late(still_seen := other.view(kept), 1)
    del rt
    gc.collect()
    np.testing.assert_array_equal(other.numpy(seen), ramp(n))
    assert kept.tolist() == other.numpy(still_seen).tolist() == [1] * 4


def test_a_fourier_transform_goes_between_two_kernels(rt, other):
    x = rt.map(square, ramp(64), where="gpu")
    spectrum = rt.share(other.fft(other.view(x)))
    np.testing.assert_allclose(fetch(rt, spectrum), np.fft.fft(np.arange(64.0) ** 2), atol=1e-6)


@pytest.mark.skipif(DEVICE != "sim", reason="the mock needs sim")
def test_a_tensor_is_released_and_may_be_read_only_or_of_version_0(rt):
    class Old(MockTensor):
        def __dlpack__(self, stream):
            return super().__dlpack__(stream=stream)

    values = ramp(4)
    values.flags.writeable, alive = False, weakref.ref(values)
    with pytest.raises(tandem.ArgumentError, match="read-only"):
        rt.for_each(4, saxpy, 1, ones(rt), MockTensor(values))
    assert rt.map(square, MockTensor(values)).tolist() == rt.map(square, Old(ramp(4))).tolist() == [0, 1, 4, 9]
    del values
    gc.collect()
    rt.wait()
    assert alive() is None
