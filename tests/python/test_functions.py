"""Python's functions as tasks."""

import functools
import threading
import traceback

import numpy as np
import pytest
from support import PARTICLE, PATIENCE, ramp

import tandem
from tandem import In, InOut, Out


def double(x: In[np.float32], y: Out[np.float32]):
    y[:] = 2 * x


def fail(error, *_):
    raise error


def test_results_pass_from_task_to_task(rt):
    parts = [rt.submit(pow, each, 2) for each in range(4)]
    assert rt.submit(divmod, rt.submit(sum, parts), parts[2]).get() == (3, 2)


def test_tasks_act_as_if_in_order(rt):
    def step(x: In, y: InOut, amount):
        y[:] = (y * 3 + x[::-1] + amount) % 1009

    random = np.random.default_rng(1)
    x, expected = rt.zeros(64, int), np.zeros(64, int)
    for amount, (source, target) in enumerate(random.integers(0, 56, (500, 2))):
        rt.submit(step, x[source : source + 8], x[target : target + 8], amount)
        step(expected[source : source + 8], expected[target : target + 8], amount)
    np.testing.assert_array_equal(x, expected)


def test_readers_run_at_once_and_cannot_write(rt):
    both = threading.Barrier(2, timeout=PATIENCE)

    def read(x: "tandem.In[np.float64]", unknown: "NotDefined"):  # noqa: F821
        both.wait()
        return x.flags.writeable

    x = rt.zeros(1)
    assert [each.get() for each in (rt.submit(read, x, 0), rt.submit(read, x, 0))] == [False, False]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: [x], np.asarray, lambda x: np.asarray(x)[::-2]])
def test_an_array_without_an_annotation_is_ordered_as_written(rt, wrap):
    x, finish = rt.zeros(4), threading.Event()
    slow = rt.submit(lambda _: finish.wait(PATIENCE), wrap(x))
    later = rt.submit(lambda _: slow.done(), x[3:])
    rt.submit(finish.set)
    assert later.get()


def test_columns_arrive_as_a_dict(rt):
    particles = rt.zeros(2, PARTICLE)
    rt.submit(lambda columns: columns["hits"].fill(3), particles)
    assert list(particles["hits"]) == [3, 3]


def test_after_orders_tasks_that_share_nothing(rt):
    finish = threading.Event()
    slow = rt.submit(finish.wait, PATIENCE)
    later = [rt.submit(slow.done, after=slow), rt.submit(slow.done, after=iter([rt.submit(int), slow]))]
    rt.submit(finish.set)
    assert [each.get() for each in later] == [True, True]


def test_tasks_submit_and_wait_with_one_thread():
    def fibonacci(n):
        return n if n < 2 else rt.submit(fibonacci, n - 1).get() + rt.submit(fibonacci, n - 2).get()

    with tandem.Runtime(threads=1, devices="none") as rt:
        assert rt.submit(fibonacci, 12).get() == 144


def test_a_parent_finishes_after_its_children(rt):
    def halves(x: In, y: Out):
        rt.submit(double, x[:2], y[:2])
        rt.submit(functools.partial(double), x[2:], y[2:])

    y = rt.zeros(4, np.float32)
    rt.submit(halves, ramp(4), y)
    assert list(y) == [0, 2, 4, 6]


class Awkward(Exception):
    def __init__(self, code):
        super().__init__(f"code {code}")


class Uncopyable(Exception):
    def __init__(self, *, code):
        super().__init__(code)


@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        FileNotFoundError(2, "gone", "f"),
        SystemExit(3),
        ValueError("\udc80"),
        Awkward(1),
        Uncopyable(code=1),
    ],
)
def test_an_exception_reaches_get_with_its_type_and_traceback(rt, error):
    task = rt.submit(fail, error)
    for _ in range(2):
        with pytest.raises(type(error)) as caught:
            task.get()
        assert (caught.type, str(caught.value)) == (type(error), str(error))
        assert traceback.extract_tb(caught.tb)[-1].name == "fail"


def test_a_failure_skips_the_readers_and_nothing_else(rt):
    x, y = rt.zeros(1, np.float32), rt.array([5], np.float32)
    failed = rt.submit(fail, KeyError("lost"), x)
    skipped = [rt.submit(double, x, y), rt.submit(abs, failed), rt.submit(int, after=failed)]
    assert rt.submit(abs, -1).get() == 1
    with pytest.raises(KeyError, match="lost"):
        rt.wait()
    for each in [*skipped, rt.submit(abs, failed)]:
        with pytest.raises(KeyError, match="lost"):
            each.get()
    assert list(y) == [5]


def test_closing_raises_an_untaken_error():
    with pytest.raises(ZeroDivisionError), tandem.Runtime(devices="none") as rt:
        rt.submit(divmod, 1, 0)
    assert rt.closed


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda rt: rt.submit(double, ramp(1)), r"double takes \(x, y\), but was given 1: .*'y'"),
        (lambda rt: rt.submit(double, np.zeros(1), ramp(1)), '"x" .* has dtype float64, and must have float32'),
        (lambda rt: rt.submit(double, ramp(1), np.frombuffer(bytes(4), np.float32)), '"y" .* is read-only'),
        (lambda rt: rt.submit(double, rt.zeros(1, memory="device"), ramp(1)), '"x" .* is in device memory'),
        (lambda rt: rt.submit(None), "function is of type NoneType"),
        (lambda rt: rt.submit(int, where="gpu"), "cannot run on the GPU"),
        (lambda rt: rt.submit(int, after=[3]), "after takes a Task"),
        (lambda rt: rt.for_each(1, print), "only submit takes functions"),
    ],
)
def test_misuse_names_the_argument(rt, misuse, message):
    with pytest.raises(tandem.ArgumentError, match=message):
        misuse(rt)
