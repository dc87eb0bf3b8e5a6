"""Loops over shapes, reductions along an axis, atomic addition, and tasks as arguments, on every device."""

import time

import numpy as np
import pytest
from support import STILL, WHERE, count, diffuse, diffused, note, ramp, shifted, square, subtract, turn

import tandem

RANDOM = np.random.default_rng(1)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (5, 7), (301, 67)])
def test_a_loop_over_a_shape_has_an_index_for_each_axis(rt, shape):
    u, v = RANDOM.random(shape), rt.empty(shape)
    rt.for_each(shape, diffuse, u, v, where=WHERE)
    np.testing.assert_array_equal(v, diffused(u))


def test_a_map_with_indices_runs_over_so_many_axes_of_its_first_array(rt):
    nearest = tandem.kernel(
        "index i, in<float> points(n, d), in<float> centres(k, d)",
        """
        int best = 0;
        float least = INFINITY;
        for (int c = 0; c < k; ++c) {
          float sum = 0;
          for (int j = 0; j < d; ++j) sum += abs(points(i, j) - centres(c, j));
          if (sum < least) least = sum, best = c;
        }
        return best;
        """,
    )
    points, centres = RANDOM.integers(0, 99, (500, 3), np.int8), RANDOM.integers(0, 99, (3, 7), np.int8).T
    expected = abs(points[:, None] - centres).sum(2).argmin(1).astype(np.int32)
    np.testing.assert_array_equal(rt.map(nearest, points, centres, where=WHERE), expected, strict=True)


@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 300, 3), (1, 2, 20_000), (2, 0, 3)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_reduction_along_an_axis_is_numpys(rt, shape, axis):
    x, w = RANDOM.integers(0, 99, np.add(shape, 1), np.int32), RANDOM.integers(0, 9, shape[2]).astype(float)
    terms = x[1:, :-1, 1:] * w + np.arange(np.prod(shape)).reshape(shape)
    arguments = shape, shifted, {"a": 1, "b": 0, "c": 1}, w, {"x": x}
    np.testing.assert_array_equal(rt.reduce(*arguments, axis=axis, where=WHERE), terms.sum(axis), strict=True)
    if terms.size:
        last = rt.empty(terms.sum(axis).shape)
        assert rt.reduce(*arguments, axis=axis, combine="b < 0 ? a : b", identity=-1, out=last, where=WHERE) is last
        np.testing.assert_array_equal(last, terms.take(-1, axis))


def test_a_reduction_along_an_axis_may_overwrite_its_input(rt):
    w, x = RANDOM.random((1, 200, 30)).round(), np.ones((1, 200, 30), np.int32)
    both = rt.array(w)
    rt.reduce(w.shape, shifted, STILL, both, {"x": x}, axis=2, out=both.reshape(-1)[-200:].reshape(1, 200), where=WHERE)
    np.testing.assert_array_equal(np.ravel(both)[-200:], (w + np.arange(w.size).reshape(w.shape)).sum(2)[0])


@pytest.mark.parametrize("axis", "abc")
@pytest.mark.parametrize("step", [-1, 1])
def test_each_index_is_tested_against_its_own_extent(rt, axis, step):
    shape, x = (2, 2, 2), np.zeros((2, 2, 2), np.int32)
    with pytest.raises(tandem.Error, match='an index is outside "p"'):
        rt.reduce(shape, shifted, STILL | {axis: step}, np.zeros(shape), {"x": x}, axis=0, where=WHERE).tolist()


@pytest.mark.parametrize("shape", [(2, 4), (4, 2)])
def test_a_loop_that_is_larger_than_its_arrays_on_one_axis_fails(rt, shape):
    with pytest.raises(tandem.Error, match='an index is outside "v"'):
        rt.for_each(shape, diffuse, rt.zeros((3, 3)), rt.zeros((3, 3)), where=WHERE).get()


def test_atomic_addition_makes_a_histogram(rt):
    keys, counts, sums = RANDOM.integers(0, 5, 100_000, np.int32), rt.zeros(5, int), rt.zeros(5, np.float32)
    assert rt.reduce((100, 1000), count, keys.reshape(100, 1000), counts, sums, where=WHERE).get() == keys.sum()
    np.testing.assert_array_equal(counts, np.bincount(keys))
    np.testing.assert_array_equal(sums, np.bincount(keys, keys))


def whole_number(rt, value, **options):
    return rt.reduce(value, count, rt.array(np.ones(value, np.int32)), rt.zeros(2, int), rt.zeros(2, "f4"), **options)


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize(("first", "second"), [(WHERE, WHERE), (WHERE, "cpu"), ("cpu", WHERE)])
def test_a_tasks_result_is_an_argument(rt, first, second, is_pending):
    x, z, y = rt.array(ramp(50)), rt.array(ramp(50) * 1j), rt.zeros(3, complex)
    options = {"where": first, "after": rt.submit(time.sleep, 0.005)}
    real, whole = rt.reduce(50, square, x, **options), whole_number(rt, 100, **options)
    both = rt.reduce(50, turn, z, 1, 1 + 1j, **options)
    if not is_pending:
        rt.wait()
    rt.submit(note, real, whole, both, y, where=second)
    assert y.tolist() == [(ramp(50) ** 2).sum(), 100, (ramp(50) * 1j * (1 + 1j)).sum()]
    rt.submit(note, whole, whole, real, y, where=second)
    assert y.tolist() == [100, 100, (ramp(50) ** 2).sum()]


def test_each_loop_of_a_chain_reads_the_result_of_the_one_before(rt):
    x, expected = rt.array(np.ones(1000)), 0
    total = rt.reduce(4, square, rt.zeros(4, np.float32), where=WHERE, after=rt.submit(time.sleep, 0.005))
    for _ in range(5):
        total, expected = rt.reduce(1000, subtract, x, total, where=WHERE), 1000 * (1 - expected)
    assert total.get() == expected


def test_a_result_that_does_not_fit_or_that_failed_fails_its_reader(rt):
    y, large = rt.zeros(3, complex), whole_number(rt, 128)
    with pytest.raises(tandem.Error, match='result does not fit "k"'):
        rt.submit(note, large, large, large, y, where=WHERE).get()
    failed = whole_number(rt, 1, after=rt.submit(divmod, 1, 0))
    with pytest.raises(ZeroDivisionError):
        rt.submit(note, failed, failed, failed, y, where=WHERE).get()
    assert not y.any()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda rt, a: rt.for_each(6, diffuse, a, a), r"indices \(r, c\), so it needs a loop of 2 dimensions, not 1"),
        (lambda rt, a: rt.submit(diffuse, a, a), "needs a loop of 2 dimensions"),
        (lambda rt, a: rt.for_each((2, 3), diffuse, a[0], a), r'"u" .* shape \(3\), but is declared \(rows, columns\)'),
        (lambda rt, a: rt.for_each((2, 3), diffuse, a.T, a), r'"v" .* shape \(2, 3\), .* rows is 3 already'),
        (lambda rt, a: rt.submit(note, 1, 1, 1, rt.zeros(4, complex)), r"shape \(4\), but is declared \(3\)"),
        (lambda rt, a: rt.for_each((3, 2), subtract, a, 1), r"does not broadcast to the loop's \(3, 2\)"),
        (lambda rt, a: rt.for_each((2, -3), subtract, 1, 1), "is -3"),
        (lambda rt, a: rt.for_each((1 << 40, 1 << 40), subtract, 1, 1), "indices or more"),
        (lambda rt, a: rt.reduce((2, 3), subtract, a, 1, axis=2), r"axis is 2, .* of the shape \(2, 3\)"),
        (
            lambda rt, a: rt.reduce((2, 3), subtract, a, 1, axis=0, out=a),
            r"out has shape \(2, 3\), and must have \(3\)",
        ),
        (lambda rt, a: rt.reduce((2, 3), subtract, a, 1, out=a), "only for a reduction along an axis"),
        (lambda rt, a: rt.map(subtract, a, rt.submit(int)), '"b" .* only a kernel'),
        (lambda rt, a: rt.map(subtract, a, rt.for_each((0, 0), diffuse, a, a + 1)), '"b" .* gives no number'),
        (lambda rt, a: rt.submit(note, 1, rt.reduce(1, square, ramp(1)), 1, a[0] + 0j), "double, which int8_t cannot"),
    ],
)
def test_misuse_is_explained(rt, misuse, message):
    with pytest.raises(tandem.ArgumentError, match=message):
        misuse(rt, np.ones((2, 3)))
