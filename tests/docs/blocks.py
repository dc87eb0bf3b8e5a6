"""Tests the manual's code blocks, for CTest.

usage: blocks.py list                 prints a test's name for each block
       blocks.py build BUILD.json     installs Tandem into a folder of the build, and compiles the C++ blocks
       blocks.py run BUILD.json NAME  checks one block, and exits with 77 if it could not be run
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import programs
from languages import CHECKS, Build, Failed, Skipped, run
from pages import Block, all_blocks

DEVICE = os.environ.get("TANDEM_TEST_DEVICE", "sim")


def test_name(block: Block) -> str:
    return f"docs.{block.name}" + (f" ({block.excuse})" if block.excuse else "")


def compile_blocks(build: Build) -> None:
    blocks = [block for block in all_blocks() if block.language in programs.LANGUAGES and not build.lack_for(block)]
    programs.write_project(build.work / "source", blocks, all_for_gpu=DEVICE == build.backend)
    run(build.cmake, "--install", build.folder, "--prefix", build.work / "prefix")
    settings = [f"-DCMAKE_PREFIX_PATH={build.work}/prefix", f"-DTANDEM_GPU={build.backend}", "-DCMAKE_BUILD_TYPE=None"]
    run(build.cmake, "-S", build.work / "source", "-B", build.work / "programs", "--log-level=WARNING", *settings)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    run(build.cmake, "--build", build.work / "programs", "--parallel", jobs)


def matches(promised: str, printed: str) -> bool:
    """Any white space equals any other, and ... stands for any text."""
    pieces = [re.escape(" ".join(piece.split())) for piece in promised.split("...")]
    return re.fullmatch(".*".join(pieces), " ".join(printed.split())) is not None


def check(block: Block, build: Build) -> None:
    if block.language not in CHECKS:
        raise Failed(f'a block is marked "{block.language}"; the choices are {", ".join(CHECKS)}, output and text')
    # What a developer has set for their own programs must not change what is tested.
    for name in [name for name in os.environ if name.startswith("TANDEM_")]:
        del os.environ[name]
    os.environ.update(TANDEM_DEVICES=DEVICE, TANDEM_CACHE=f"{build.folder}/kernel-cache")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        printed = CHECKS[block.language](block, build)
    if block.output is not None and not matches(block.output, printed):
        raise Failed(f"the page says that it prints:\n{block.output}")


def main(command: str, description: str = "", name: str = "") -> int:
    if command == "list":
        print(*map(test_name, all_blocks()), sep="\n")
        return 0
    build = Build(**json.loads(Path(description).read_text()))
    try:
        if command == "build":
            compile_blocks(build)
        else:
            check(next(block for block in all_blocks() if test_name(block) == name), build)
    except Skipped as why:
        print(f"skipped: {why}")
        return 77
    except Failed as why:
        print(f"FAILED: {why}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
