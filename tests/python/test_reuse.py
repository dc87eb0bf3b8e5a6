"""The memory of a large array that was dropped goes to a new one, on every device."""

import threading

import numpy as np
import pytest
from support import DEVICE, PATIENCE, WHERE, subtract

import tandem

N = 300_000  # doubles, and so too many for the runtime's pool of small buffers


def address_of(x):
    return x._extent[0]


def test_a_chain_of_maps_takes_turns_on_a_few_buffers_and_copies_nothing_more(rt):
    expected = np.arange(float(N))
    x, addresses = rt.array(expected), set()
    y = rt.map(subtract, x, x, where=WHERE)
    for _ in range(12):
        y = rt.map(subtract, y, x, where=WHERE)
        addresses.add(address_of(y))
    rt.wait()
    assert len(addresses) <= 4
    assert rt.stats().bytes_copied == (0 if DEVICE == "none" else x.nbytes)
    np.testing.assert_array_equal(y, -12 * expected)


@pytest.mark.parametrize("n", [N // 8, N])
def test_the_old_values_are_copied_to_neither_side(rt, n):
    ones = np.ones(n)
    for _ in range(3):
        x = rt.array(ones)
        y = rt.map(subtract, x, rt.map(subtract, x, x, where=WHERE), where=WHERE)
        np.testing.assert_array_equal(y, ones)
        rt.wait()
        del x, y
    assert rt.stats().bytes_copied == (0 if DEVICE == "none" else 6 * ones.nbytes)


def test_small_arrays_are_reused_without_clearing_and_displace_no_large_one(rt):
    rt.array(np.full(N, 7.0))
    small = [rt.array(np.full(N // 8, 3.0)) for _ in range(10)]
    small.clear()
    assert (rt.empty(N // 8)[-1], rt.zeros(N // 8)[-1], rt.empty(N)[-1]) == (3, 0, 7)


def test_a_new_array_gets_the_spare_that_was_last_used_on_its_own_side(rt):
    read, unread = (rt.map(subtract, x, x, where=WHERE) for x in [rt.zeros(N, name="not reused")] * 2)
    addresses = address_of(read), address_of(unread)
    rt.wait()
    np.asarray(read)
    del unread, read
    assert (address_of(rt.array(np.ones(N))), address_of(rt.empty(N))) == addresses


def test_only_empty_shows_the_old_values(rt):
    ones = np.ones(N)
    old = rt.map(subtract, rt.array(ones, name="not reused"), rt.zeros(N, name="nor this"), where=WHERE)
    address, seen = address_of(old), np.asarray(old)
    del old
    fresh = rt.empty(N)
    assert address_of(fresh) != address
    del seen
    zeros, again = rt.zeros(N), rt.array(3 * ones)
    assert address_of(again) == address
    np.testing.assert_array_equal(rt.map(subtract, again, zeros, where=WHERE), 3 * ones)


def test_a_new_array_does_not_wait_for_a_python_function_or_inherit_an_error(rt):
    x, start = rt.array(np.ones(N)), threading.Event()
    held_up = rt.submit(lambda: 1 / (not start.wait(PATIENCE)))
    last = rt.submit(len, rt.map(subtract, rt.zeros(N), rt.zeros(N), where=WHERE, after=held_up))
    assert rt.map(subtract, x, rt.array(np.full(N, 3.0)), where=WHERE)[-1] == -2
    start.set()
    while not last.done():
        pass
    assert [each[0] for each in [rt.map(subtract, x, x, where=WHERE) for _ in range(6)]] == [0] * 6
    with pytest.raises(ZeroDivisionError):
        rt.wait()


def test_a_new_array_does_not_get_the_error_of_a_kernel_that_was_running_on_a_dropped_one(rt):
    x, fail_last = rt.array(np.ones(N)), tandem.kernel("in<double> x", "return x[i + 1];")
    for _ in range(4):
        rt.map(fail_last, x, out=rt.empty(N), where=WHERE)
        assert rt.map(subtract, x, x, where=WHERE)[-1] == 0
        with pytest.raises(tandem.Error, match="outside"):
            rt.wait()
