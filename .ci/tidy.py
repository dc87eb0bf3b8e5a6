"""Runs clang-tidy on every file that g++ compiles, on the fuzzers and the user's project in tests/, and on the headers
of run-time kernels. It needs a Python that has nanobind, such as that of scripts/python.sh, and nvcc on the PATH.

Most of clang-tidy's time goes into parsing the standard headers, so it first reads each target as one unity file.
A file with a finding is then read alone, as are all of them if their names clash, and that verdict stands.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SINGLY = ROOT / "build-cpu"
TOGETHER = ROOT / "build-tidy"

# Leaves out the generated .cxx files themselves, which include .cpp files.
WRITTEN_FILES = json.dumps([{"name": ".cpp"}, {"name": ".hpp"}, {"name": ".h"}])


def configure(build: Path, *options: str) -> list[Path]:
    """Returns the files that the build would compile."""
    python = f"-DPython_EXECUTABLE={sys.executable}"
    subprocess.run(
        ["cmake", "--preset=cpu", f"-B{build}", "--log-level=WARNING", python, *options], cwd=ROOT, check=True
    )
    return sorted({Path(entry["file"]) for entry in json.loads((build / "compile_commands.json").read_text())})


def only_uses_tandem(file: Path) -> bool:
    """Whether Tandem's headers may be passed over, which saves a third of the time. The suites check those."""
    place = file.relative_to(TOGETHER if file.is_relative_to(TOGETHER) else ROOT)
    return any(place.is_relative_to(each) for each in ("examples", "perf", "tools", "tests/examples", "tests/package"))


def findings(file: Path, *options: str) -> str:
    skipped = ["--extra-arg=--system-header-prefix=tandem/"] if only_uses_tandem(file) else []
    command = ["clang-tidy-22", "--quiet", f"--line-filter={WRITTEN_FILES}", *skipped, str(file), *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else f"{file}:\n{result.stdout}{result.stderr}"


def parts_of(unit: Path) -> list[Path]:
    if not unit.is_relative_to(TOGETHER):
        return [unit]
    return [Path(name) for name in re.findall(r'^#include "(.*\.cpp)"', unit.read_text(), re.MULTILINE)]


def has_idle_using(file: Path) -> bool:
    """Whether misc-unused-using-decls, which sees only the main file, may have something to say."""
    code = re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", file.read_text())
    names = re.findall(r"\busing [\w:]*::(\w+);", code)
    return any(not re.search(rf"(?<![\w:.]){name}\b", code) for name in names)


def needing_own_run(unit: Path) -> list[Path]:
    parts = parts_of(unit)
    if len(parts) == 1:
        return parts
    report = findings(unit, f"-p={TOGETHER}")
    errors = re.findall(r"^(.+?):\d+:\d+: error: (.*)", report, re.MULTILINE)
    # One file's local may well shadow another's constant.
    blamed = {Path(name) for name, text in errors if "shadows a variable in namespace" not in text}
    if report and (not errors or not blamed <= set(parts) or "[clang-diagnostic-error]" in report):
        print(f"Reading the {len(parts)} files of {unit} one by one", flush=True)
        return parts
    return [part for part in parts if part in blamed or has_idle_using(part)]


def outside_the_build() -> list[list[str]]:
    """The files that the build without a GPU does not compile, each followed by its flags."""
    nvcc = shutil.which("nvcc") or sys.exit("nvcc is not on the PATH, so CUDA's headers cannot be found")
    flags = ["--", "-std=c++20", *(f"-I{ROOT / folder}" for folder in (".", "include", "examples", "tests", "tools"))]
    kernels = ROOT / "bindings/kernels/include"
    cuda = f"-isystem{Path(nvcc).resolve().parents[1]}/include"
    for_hsa = [f'-DTANDEM_HSA_{name}=""' for name in ("COMPILER", "DEVICE_LIBS", "CODE_VERSION")]
    return [
        *([str(file), *flags] for file in [*ROOT.glob("tests/package/**/*.cpp"), *ROOT.glob("tests/fuzz/*.cpp")]),
        [str(kernels / "tandem/kernels/forms.hpp"), *flags, f"-I{kernels}"],
        [str(ROOT / "runtime/cuda/linked_backend.cpp"), *flags, cuda],
        [str(ROOT / "bindings/kernels/cuda_tools.cpp"), *flags, cuda, '-DTANDEM_CUDA_LIBRARIES=""'],
        [str(ROOT / "bindings/kernels/amdgpu_code.cpp"), *flags, f"-I{kernels}", *for_hsa],
    ]


def main() -> int:
    sources = configure(SINGLY)
    if missing := sorted(set(ROOT.glob("bindings/**/*.cpp")) - set(sources)):
        sys.exit(f"The build leaves out {missing[0]}; install what that binding needs, as .ci/run does")
    units = configure(TOGETHER, "-DTANDEM_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    covered = {part for unit in units for part in parts_of(unit)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        alone = {file for files in pool.map(needing_own_run, units) for file in files} | (set(sources) - covered)
        reports = [pool.submit(findings, file, f"-p={SINGLY}") for file in sorted(alone)]
        reports += [pool.submit(findings, Path(file), *flags) for file, *flags in outside_the_build()]
    text = "".join(report.result() for report in reports)
    print(text, end="")
    return 1 if text else 0


if __name__ == "__main__":
    sys.exit(main())
