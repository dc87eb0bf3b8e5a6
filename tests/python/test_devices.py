"""What must hold on every device, in every kind of memory."""

import numpy as np
import pytest
from support import DEVICE, PARTICLE, move, ramp, saxpy, square

import tandem

WHERE = "cpu" if DEVICE == "none" else "gpu"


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


def test_the_gpu_reaches_a_shared_numpy_array(rt):
    own = ramp(1000)
    rt.for_each(1000, saxpy, 1, rt.array(own), rt.share(own), where=WHERE).get()
    np.testing.assert_array_equal(own, 2 * ramp(1000))


@pytest.mark.skipif(DEVICE != "sim", reason="some GPUs reach all host memory")
def test_memory_out_of_reach_is_explained_in_pythons_words(rt):
    with pytest.raises(tandem.Error, match=r"argument 2 .* Runtime\.array, or register it with Runtime\.share"):
        rt.for_each(1, saxpy, 1, ramp(1), rt.zeros(1, np.float32), where="gpu").get()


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
    for read in np.asarray, np.from_dlpack, list, lambda x: x[0], lambda x: x[::2]:
        with pytest.raises(tandem.Error, match="Runtime.copy"):
            read(x)


def test_cached_values_outlive_the_runtime(rt):
    y = rt.zeros(2, np.float32, memory="cached")
    rt.for_each(2, saxpy, 3, rt.array([1, 2], np.float32), y, where=WHERE)
    rt.close()
    assert list(y) == [3, 6]
