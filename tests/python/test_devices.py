"""What must hold on every device, in every kind of memory."""

import time

import numpy as np
import pytest
from support import DEVICE, PARTICLE, WHERE, move, ramp, saxpy, square, subtract, turn

import tandem


@pytest.fixture(params=["shared", "cached", "device"])
def memory(request):
    return request.param


def fetch(rt, x):
    values = np.empty(x.shape, x.dtype)
    rt.copy(x, values).get()
    return values


def test_a_chain_over_slices_acts_as_if_in_order(rt, memory):
    expected = ramp(512) % 3
    x, y = rt.array(expected, memory=memory), rt.array(expected, memory=memory)
    ones = expected.copy()
    for source, target in np.random.default_rng(2).integers(0, 448, (300, 2)):
        rt.for_each(64, saxpy, 1.0, x[source : source + 64], y[target : target + 64], where=WHERE)
        rt.for_each(1, saxpy, -1.0, y[target : target + 1], x[source : source + 1], where=WHERE)
        expected[target : target + 64] += ones[source : source + 64]
        ones[source] -= expected[target]
    np.testing.assert_array_equal(fetch(rt, y), expected)
    rt.wait()
    assert rt.stats().gpu_tasks == (0 if DEVICE == "none" else 600)


def test_map_and_reduce(rt, memory):
    x = rt.array(ramp(5000), memory=memory)
    squares, total = rt.map(square, x, where=WHERE), rt.reduce(5000, square, x, where=WHERE)
    assert squares.memory == memory
    np.testing.assert_array_equal(fetch(rt, squares), np.arange(5000) ** 2)
    assert total.get() == sum(each * each for each in range(5000))


def test_columns_are_records_to_a_kernel(rt, memory):
    particles = rt.array(np.array([(1, 0, 2), (3, 0, 4), (5, 0, 6)], PARTICLE), memory=memory)
    rt.for_each(2, move, {"dt": 0.5}, particles[1:], where=WHERE)
    assert fetch(rt, particles["x"]).tolist() == [1, 5, 8]


@pytest.mark.parametrize("memory", ["shared", "cached"])
def test_kernels_and_python_take_turns_on_one_array(rt, memory):
    x, y = rt.array([1, 2], np.float32, memory=memory), rt.zeros(2, np.float32, memory=memory)
    for _ in range(3):
        rt.for_each(2, saxpy, 1, x, y, where=WHERE)
        rt.submit(lambda each: np.multiply(each, 2, out=each), y)
        rt.for_each(2, saxpy, 1, x, y, where=WHERE)
        y[0] += 1
    assert list(y) == [28, 42]


def test_inputs_are_converted_and_broadcast_in_any_memory(rt, memory):
    column, row = np.array([[10], [20]], np.int16), np.arange(3.0)
    for where in WHERE, "anywhere":
        result = rt.map(subtract, rt.array(column, memory=memory), row, where=where)
        assert result.memory == memory
        np.testing.assert_array_equal(fetch(rt, result), column - row, strict=True)


def test_a_loop_reads_its_inputs_as_they_were_before_it(rt, memory):
    expected = ramp(5000) % 7
    x = rt.array(expected, memory=memory)
    rt.for_each(4999, saxpy, 1, x[:-1], x[1:], where=WHERE)
    expected[1:] += expected[:-1]
    np.testing.assert_array_equal(fetch(rt, x), expected)

    y = rt.array(expected, float, memory=memory)
    rt.map(subtract, y[1:], y[:-1], out=y[1:], where=WHERE)
    np.testing.assert_array_equal(fetch(rt, y)[1:], np.diff(expected))


def test_complex_numbers_pass_in_and_out(rt, memory):
    z = (ramp(3000) * (1 - 2j)).astype(np.complex64)
    total = rt.reduce(3000, turn, rt.array(z, memory=memory), 0.5, 3 + 1j, where=WHERE)
    assert total.get() == (z.astype(complex) * 0.5 * (3 + 1j)).sum()


def slow_task(rt):
    """What follows it is late, unless its call waits."""
    return rt.submit(time.sleep, 0.005)


def test_a_numpy_array_is_the_callers_again_when_a_call_returns(rt):
    reused, results, copies = np.empty(4, np.float32), [], rt.zeros((3, 4), np.float32)
    for k in range(3):
        reused[:] = k
        results.append(rt.map(square, reused, where=WHERE, after=slow_task(rt)))
        rt.submit(lambda _: None, copies, after=slow_task(rt))
        rt.copy(reused, copies[k])
    reused[:] = -1
    assert ([each[3] for each in results], copies[:, 3].tolist()) == ([0, 1, 4], [0, 1, 2])
    assert rt.map(square, results[2].astype(np.float32), out=np.zeros(4), after=slow_task(rt)).tolist() == [16] * 4


@pytest.mark.parametrize("memory", ["shared", "cached"])
@pytest.mark.parametrize(
    "view_of",
    [
        pytest.param(lambda rt, y: np.asarray(y), id="asarray"),
        pytest.param(lambda rt, y: np.asarray(y[1:])[::-1][::-1], id="derived"),
        pytest.param(lambda rt, y: y[1::2], id="strided"),
        pytest.param(lambda rt, y: np.from_dlpack(y), id="dlpack"),
        pytest.param(lambda rt, y: y.data, id="memoryview"),
        pytest.param(lambda rt, y: rt.submit(lambda each: each[2:], y).get(), id="returned"),
    ],
)
def test_a_numpy_view_stays_coherent_while_it_is_alive(rt, memory, view_of):
    ones, y = rt.array(np.ones(4, np.float32)), rt.zeros(4, np.float32, memory=memory)
    seen = view_of(rt, y)
    rt.for_each(4, saxpy, 3, ones, y, where=WHERE, after=slow_task(rt))
    assert seen[-1] == 3
    before = rt.map(square, y, where=WHERE, after=slow_task(rt))
    seen[-1] = 10
    after = rt.map(square, y, where=WHERE)
    assert (before[3], after[3]) == (9, 100)


def test_a_numpy_view_of_cached_memory_is_coherent_as_an_argument_and_after_a_failure(rt):
    ones, seen = rt.array(np.ones(4, np.float32)), np.asarray(rt.zeros(4, np.float32, memory="cached"))
    rt.for_each(4, saxpy, 3, ones, seen, where=WHERE)
    assert seen.tolist() == [3] * 4
    with pytest.raises(tandem.Error, match="outside"):
        rt.for_each(5, saxpy, 1, ones, seen, where=WHERE)
    seen[:] = 10
    rt.for_each(4, saxpy, 3, ones, seen, where=WHERE)
    assert seen.tolist() == [13] * 4


def test_cached_memory_stays_on_the_gpu_once_its_views_are_gone(rt):
    ones, y = rt.array(np.ones(4, np.float32), memory="shared"), rt.zeros(4, np.float32)
    assert np.asarray(y)[1:].sum() == rt.submit(np.sum, y).get() == 0
    for _ in range(10):
        rt.for_each(4, saxpy, 1, ones, y, where=WHERE)
    assert (y[0], rt.stats().bytes_copied) == (10, 0 if DEVICE == "none" else y.nbytes + 4)


def test_by_default_a_chain_copies_its_input_once_and_no_new_array(rt):
    x, y = rt.array(ramp(100), float), rt.zeros(100)
    for _ in range(5):
        y = rt.map(subtract, y, x, where=WHERE)
    rt.wait()
    assert (y.memory, rt.stats().bytes_copied) == ("cached", 0 if DEVICE == "none" else x.nbytes)
    np.testing.assert_array_equal(y, -5 * ramp(100))


def test_a_python_function_sees_and_changes_the_arrays_that_it_captures_or_makes(rt):
    ones, y = rt.array(np.ones(4, np.float32)), rt.zeros(4, np.float32)

    def inside():
        seen, own = y.tolist(), rt.array(ramp(4))
        y[0] = 10
        rt.for_each(4, saxpy, 1, ones, own, where=WHERE)
        own[0] = 20
        rt.for_each(4, saxpy, 1, ones, own, where=WHERE)
        return seen, own.tolist()

    written = rt.for_each(4, saxpy, 3, ones, y, where=WHERE)
    assert rt.submit(inside, after=written).get() == ([3] * 4, [21, 3, 4, 5])
    assert rt.map(square, y, where=WHERE).tolist() == [100, 9, 9, 9]


def test_a_view_that_is_shared_or_that_a_task_keeps_is_current_after_a_wait(rt):
    ones, y, z = rt.array(np.ones(4, np.float32)), rt.zeros(4, np.float32), rt.zeros(4, np.float32)
    seen, kept = np.asarray(y), rt.submit(lambda each: each, z, after=slow_task(rt))
    rt.for_each(4, saxpy, 2, ones, z, where=WHERE)
    rt.for_each(4, saxpy, 3, ones, rt.share(seen), where=WHERE)
    rt.wait()
    assert (seen.tolist(), kept.get().tolist()) == ([3] * 4, [2] * 4)


def test_an_array_prints_the_values_that_its_tasks_leave(rt):
    y = rt.map(square, ramp(4).reshape(2, 2), where=WHERE, after=slow_task(rt))
    assert repr(y) == "tandem.Array([[0., 1.],\n              [4., 9.]], shape=(2, 2), dtype=float64, memory='cached')"
    assert str(y) == str(np.arange(4.0).reshape(2, 2) ** 2)
    assert repr(rt.empty(2, memory="device")) == "tandem.Array(shape=(2,), dtype=float64, memory='device')"
    assert repr(rt.array([(1, 2, 3)], PARTICLE)).startswith("tandem.Columns([(1., 2, 3.)], shape=(1,), dtype=[")


def test_the_gpu_reaches_a_shared_numpy_array(rt):
    own = ramp(1000)
    rt.for_each(1000, saxpy, 1, rt.array(own), rt.share(own), where=WHERE).get()
    np.testing.assert_array_equal(own, 2 * ramp(1000))


@pytest.mark.skipif(DEVICE != "sim", reason="some GPUs reach all host memory")
def test_memory_out_of_reach_is_explained_in_pythons_words(rt):
    with pytest.raises(tandem.Error, match=r"argument 3 .* Runtime\.array, or register it with Runtime\.share"):
        rt.for_each(1, saxpy, 1, rt.zeros(1, np.float32), ramp(1), where="gpu")


def test_a_team_returns_a_value_or_fails(rt):
    total = tandem.kernel(
        "team& team, in<float> x",
        """
        if (x.size() == 0) tandem::fail("nothing to add \\xff");
        return team.reduce(x.size(), 0.0, add{}, [&](std::size_t k) { return x[k]; });
        """,
        helpers="struct add { TANDEM_FN double operator()(double a, double b) const { return a + b; } };",
        name="total",
    )
    x = rt.array(ramp(100))
    assert rt.submit(int, rt.submit(total, x, where=WHERE)).get() == 4950
    with pytest.raises(tandem.Error, match="first.*nothing to add"):
        rt.submit(total, x[:0], where=WHERE, name="first").get()


def test_python_cannot_read_device_memory(rt):
    x = rt.zeros(4, memory="device")
    for read in np.asarray, lambda x: np.from_dlpack(x, device="cpu"), list, lambda x: x[0], lambda x: x[::2]:
        with pytest.raises(tandem.Error, match="Runtime.copy"):
            read(x)


def test_cached_values_outlive_the_runtime(rt):
    y = rt.zeros(2, np.float32, memory="cached")
    rt.for_each(2, saxpy, 3, rt.array([1, 2], np.float32), y, where=WHERE)
    rt.close()
    assert list(y) == [3, 6]
