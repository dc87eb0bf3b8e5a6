"""Times Tandem's Python binding beside CuPy, on one GPU and in one process, and checks every result.

Both run y += a * x in place, as one compiled kernel on data that is on the GPU already, and are timed from the first
call until the last has finished. CuPy is written in two ways, and the faster one counts. Exits with 1 at a missed bar.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import cupy
import numpy as np

import tandem

CHAIN, SMALL, LARGE = 1000, 1024, 1 << 28
WARM_UPS = 3

SAXPY = ("float a, in<float> x, inout<float> y", "y[i] += a * x[i];")
RAW_SAXPY = """
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""


class Contender(NamedTuple):
    name: str
    call: Callable[[int], None]  # this many times, without waiting
    wait: Callable[[], object]
    result: Callable[[], Any]


def inputs(n: int) -> Any:
    """Small whole numbers, so that float32 holds every sum exactly."""
    return np.resize(np.arange(251, dtype=np.float32), n)


def with_tandem(
    rt: tandem.Runtime, n: int, where: Literal["gpu", "anywhere"], memory: Literal["cached", "shared"]
) -> Contender:
    saxpy = tandem.kernel(*SAXPY)
    x, y = rt.array(inputs(n), memory=memory), rt.zeros(n, np.float32, memory=memory)

    def call(times: int) -> None:
        for _ in range(times):
            rt.for_each(n, saxpy, 2.0, x, y, where=where)

    return Contender(f"Tandem, {where}, {memory}", call, rt.wait, lambda: np.asarray(y))


def with_cupy(n: int, raw: bool) -> Contender:
    elementwise = cupy.ElementwiseKernel("float32 a, float32 x", "float32 y", "y += a * x", "saxpy")
    kernel = cupy.RawKernel(RAW_SAXPY, "saxpy")
    a, x, y = np.float32(2), cupy.asarray(inputs(n)), cupy.zeros(n, np.float32)
    grid, block, arguments = ((n + 255) // 256,), (256,), (a, x, y, np.int32(n))

    def call_raw(times: int) -> None:
        for _ in range(times):
            kernel(grid, block, arguments)

    def call_elementwise(times: int) -> None:
        for _ in range(times):
            elementwise(a, x, y)

    name, call = ("CuPy, RawKernel", call_raw) if raw else ("CuPy, ElementwiseKernel", call_elementwise)
    return Contender(name, call, cupy.cuda.Stream.null.synchronize, y.get)


def median_seconds(contender: Contender, n: int, times: int, samples: int) -> float:
    time.sleep(0.05)  # so that no resident worker of an earlier contender is left
    calling, in_all = [], []
    for _ in range(WARM_UPS + samples):
        start = time.perf_counter()
        contender.call(times)
        calling.append(time.perf_counter() - start)
        contender.wait()
        in_all.append(time.perf_counter() - start)
    if not np.array_equal(contender.result(), inputs(n) * (2 * times * (WARM_UPS + samples))):
        sys.exit(f"{contender.name} gave a wrong result")
    total, calls = (statistics.median(each[WARM_UPS:]) for each in (in_all, calling))
    print(f"  {contender.name:26} {total * 1e6:9.1f} µs in all, {calls / times * 1e6:6.2f} µs to make a call")
    return total


def speed_up(rt: tandem.Runtime, n: int, times: int, samples: int) -> float:
    """How many times as fast as CuPy Tandem is, with all its tasks on the GPU."""
    peer = min(median_seconds(with_cupy(n, raw), n, times, samples) for raw in (False, True))
    before = rt.stats().gpu_tasks
    own = median_seconds(with_tandem(rt, n, "gpu", "cached"), n, times, samples)
    if rt.stats().gpu_tasks - before < times * (WARM_UPS + samples):
        sys.exit("some of Tandem's tasks did not run on the GPU")
    return peer / own


def first_call(cache: str) -> int:
    """Returns how many compilers a new process starts for one kernel on the GPU."""
    program = f"""
import time, numpy as np, tandem
rt = tandem.Runtime(devices="cuda")
x, y, start = rt.array([1, 2], np.float32), rt.zeros(2, np.float32), time.perf_counter()
rt.for_each(2, tandem.kernel(*{SAXPY!r}), 2.0, x, y, where="gpu").get()
assert list(y) == [2, 4]
print(tandem.compilers_started(), time.perf_counter() - start)"""
    environment = os.environ | {"TANDEM_CACHE": cache}
    compilers, seconds = subprocess.check_output([sys.executable, "-c", program], env=environment).split()
    print(f"  {int(compilers)} compilers started, {float(seconds) * 1e3:.1f} ms to the first result")
    return int(compilers)


def verdict(met: bool, text: str) -> bool:
    print(f"  {text}: {'met' if met else 'MISSED'}\n", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, choices=range(1, 31), default=21, metavar="1..30")
    samples = parser.parse_args().samples

    with tempfile.TemporaryDirectory() as cache:
        print("A new process with an empty cache, then another")
        cold, warm = first_call(cache), first_call(cache)
        met = [verdict(cold > 0 and warm == 0, "no compiler with a warm cache")]

        os.environ["TANDEM_CACHE"] = cache
        with tandem.Runtime(devices="cuda") as rt:
            print(f"A chain of {CHAIN:,} operations on {SMALL:,} floats, on {rt.wait_for_devices()[0]}")
            ratio = speed_up(rt, SMALL, CHAIN, samples)
            median_seconds(with_tandem(rt, SMALL, "anywhere", "shared"), SMALL, CHAIN, samples)
            met.append(verdict(ratio >= 3, f"{ratio:.2f} times as fast on the GPU, of at least 3"))

            print(f"One operation on {LARGE:,} floats")
            ratio = speed_up(rt, LARGE, 1, samples)
            met.append(verdict(1 / ratio <= 1.15, f"{1 / ratio:.2f} times as long, of at most 1.15"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
