"""Recording and replay, on every device."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DEVICE, STILL, WHERE, count, diffuse, diffused, note, ramp, saxpy, shifted, square, subtract

import tandem


def test_each_replay_runs_the_recorded_calls_on_the_arrays_as_they_are_then(rt):
    expected = np.random.default_rng(1).random((20, 30))
    u = rt.array(expected)
    with rt.record() as two_steps:
        v = rt.empty(u.shape)
        rt.for_each(u.shape, diffuse, u, v)
        rt.for_each(u.shape, diffuse, v, u)
    del v
    gc.collect()
    np.testing.assert_array_equal(u, expected)
    for _ in range(3):
        u[3, 4] = expected[3, 4] = 9
        rt.replay(two_steps)
        rt.replay(two_steps)
        for _ in range(4):
            expected = diffused(expected)
    np.testing.assert_array_equal(u, expected)
    assert (rt.stats().gpu_tasks == 0) == (DEVICE == "none")

    seen = np.asarray(u)
    rt.replay(two_steps)
    np.testing.assert_array_equal(seen, diffused(diffused(expected)))


def test_a_graph_of_large_loops_runs_as_kernels(rt):
    expected = np.random.default_rng(2).random((1500, 1500) if DEVICE == "cuda" else (20, 30))
    u = rt.array(expected)
    with rt.record() as two_steps:
        v = rt.empty(u.shape)
        rt.for_each(u.shape, diffuse, u, v, where=WHERE)
        rt.for_each(u.shape, diffuse, v, u, where=WHERE)
    for _ in range(4):
        rt.replay(two_steps).get()
        expected = diffused(diffused(expected))
    np.testing.assert_allclose(u, expected, rtol=1e-14)
    assert DEVICE == "hsa" or rt.stats().batches == 0


@pytest.mark.parametrize(("first", "second"), [(WHERE, WHERE), (WHERE, "cpu"), ("cpu", WHERE)])
def test_maps_reductions_and_their_results_are_recorded(rt, first, second):
    x, keys, noted = rt.zeros(600, np.float32), rt.zeros(9, np.int32), rt.zeros(3, complex)
    counts, sums, ones = rt.zeros(3, int), rt.zeros(3, np.float32), rt.array(np.ones((1, 2, 300), np.int32))
    with rt.record() as graph:
        squares = rt.map(square, x, where=first).reshape(ones.shape)
        rows = rt.reduce(ones.shape, shifted, STILL, squares, {"x": ones}, axis=2, where=second)
        total, whole = rt.reduce(600, square, x, where=first), rt.reduce(9, count, keys, counts, sums, where=first)
        rt.submit(note, total, whole, whole, noted, where=second)
    for k in 1, 2:
        x[:], keys[:] = k, k
        rt.replay(graph)
        np.testing.assert_array_equal(rows, (k * k + np.arange(600.0).reshape(ones.shape)).sum(2))
        assert noted.tolist() == [600 * k * k, 9 * k, 9 * k]
    assert counts.tolist() == [0, 9, 9]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda rt, x, _: rt.map(square, ramp(4)), "must be a number or an Array"),
        (lambda rt, x, _: rt.map(square, [1, 2]), "must be a number or an Array"),
        (lambda rt, x, _: rt.map(subtract, x, 1), "converted or broadcast"),
        (lambda rt, x, _: rt.for_each((2, 4), square, x), "converted or broadcast"),
        (lambda rt, x, _: rt.for_each(3, saxpy, 1, x[:3], x[1:]), "a recording makes no copy"),
        (lambda rt, x, _: rt.zeros(1), "filling a new array cannot be recorded"),
        (lambda rt, x, _: x.fill(0), "using it in Python, cannot be recorded"),
        (lambda rt, x, _: rt.copy(x[:2], x[2:]), "a copy cannot be recorded"),
        (lambda rt, x, _: rt.submit(print), "a Python function cannot be recorded"),
        (lambda rt, x, _: rt.wait(), "a wait cannot be recorded"),
        (lambda rt, x, _: rt.record().__enter__(), "recording already"),
        (lambda rt, x, _: rt.reduce(4, square, x).get(), "this call was recorded"),
        (lambda rt, x, earlier: rt.map(square, x, after=earlier), "after cannot be recorded"),
        (lambda rt, x, earlier: rt.map(square, earlier, out=x), "from outside the recording"),
    ],
)
def test_what_a_replay_would_not_repeat_is_refused(rt, misuse, message):
    x = rt.array(ramp(4))
    earlier = rt.reduce(4, square, x)
    with pytest.raises(tandem.Error, match=message), rt.record() as graph:
        misuse(rt, x, earlier)
    with pytest.raises(tandem.Error, match="incomplete"):
        rt.replay(graph)
    assert rt.map(square, x).tolist() == [0, 1, 4, 9]


def test_a_graph_and_its_results_belong_to_it_alone(rt):
    x = rt.array(ramp(4))
    with rt.record() as graph, ThreadPoolExecutor(1) as other_thread:
        total = rt.reduce(4, square, x)
        assert other_thread.submit(lambda: rt.map(square, x).tolist()).result() == [0, 1, 4, 9]
    with pytest.raises(tandem.ArgumentError, match="only within that"):
        rt.map(square, total, out=x)
    with tandem.Runtime(devices="none") as other, pytest.raises(tandem.Error, match="another runtime"):
        other.replay(graph)
    rt.close()
    with pytest.raises(tandem.Error, match="closed"):
        rt.replay(graph)


def test_a_failure_reaches_the_replays_task(rt):
    x, y = rt.zeros(4, np.float32), rt.zeros(3, np.float32)
    with rt.record() as graph:
        rt.for_each(4, saxpy, 1, x, y)
    with pytest.raises(tandem.Error, match='outside "y"'):
        rt.replay(graph).get()
