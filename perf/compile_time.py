#!/usr/bin/env python3
"""Times compiling examples/hello beside its oneTBB equivalent, and prints records like tandem-bench --json."""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {"tandem": ROOT / "examples/hello/hello.cpp", "onetbb": ROOT / "perf/hello/onetbb.cpp"}


def seconds_to_compile(command: list[str], source: Path) -> float:
    start = time.perf_counter()
    subprocess.run([*command, "-c", str(source), "-o", os.devnull], check=True, capture_output=True, text=True)
    return time.perf_counter() - start


def measure(command: list[str], source: Path, runs: int) -> dict[str, object]:
    try:
        seconds_to_compile(command, source)  # brings the headers into the page cache
    except subprocess.CalledProcessError as error:
        reason = next((line for line in error.stderr.splitlines() if "error" in line), "it does not compile")
        return {"value": None, "status": "missing", "reason": reason}
    times = [seconds_to_compile(command, source) for _ in range(runs)]
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return {"value": median, "spread": (high - low) / median, "samples": runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default=os.environ.get("CXX", "g++"))
    parser.add_argument("--runs", type=int, default=3, choices=range(2, 100), metavar="N")
    parser.add_argument("-I", dest="includes", action="append", default=[], metavar="DIR", help="where oneTBB is")
    options = parser.parse_args()

    command = [options.compiler, "-std=c++20", "-O2", *(f"-I{path}" for path in [ROOT / "include", *options.includes])]
    ours, peer = (
        {"name": "hello_compile", "system": system, "unit": "s", **measure(command, source, options.runs)}
        for system, source in SOURCES.items()
    )
    if isinstance(ours["value"], float) and isinstance(peer["value"], float):
        ours |= {"ratio": peer["value"] / ours["value"], "against": "onetbb"}
    print(json.dumps([ours, peer], indent=1))


if __name__ == "__main__":
    main()
