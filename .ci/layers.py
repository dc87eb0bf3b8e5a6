"""Checks that a folder includes only itself and lower layers. docs/architecture.md says what each folder holds."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def folders(parent: str, *names: str) -> list[str]:
    return [f"{parent}/{name}" for name in names]


FEATURES = ("actor", "algorithm", "loop", "pipeline", "spawn")
LAYERS = [
    ["include/tandem/gpu"],
    ["include/tandem/detail"],
    ["include/tandem/gpu/spawn"],
    folders("include/tandem/detail", *FEATURES),
    ["runtime"],
    folders("runtime", "cuda", "hsa", "sim"),
    folders("runtime/hsa", "device", "compiler"),
    ["scheduler/task"],
    folders("scheduler", "deps", "pool", "costs"),
    ["scheduler/core"],
    folders("scheduler", "arena", "debug", "trace"),
    folders("scheduler", "gpu", "profile"),
    ["scheduler/memory"],
    ["scheduler/placement"],
    folders("scheduler", "replay", *FEATURES),
    ["scheduler"],
]
LAYER_OF = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}
PUBLIC = "include/tandem"  # its headers and the templates behind them include each other


def may_include(folder: str, included: str) -> bool:
    if included.startswith("include") and PUBLIC in (folder, included):
        return True
    if folder == included:
        return True
    return LAYER_OF.get(included, len(LAYERS)) < LAYER_OF.get(folder, 0)


def findings(file: Path) -> list[str]:
    name = file.relative_to(ROOT)
    folder = name.parent.as_posix()
    if folder != PUBLIC and folder not in LAYER_OF:
        return [f"{name}: its folder is in no layer"]
    headers = re.findall(r'^#include ["<]((?:scheduler|runtime|tandem)/.*)[">]', file.read_text(), re.MULTILINE)
    paths = [Path("include", each) if each.startswith("tandem") else Path(each) for each in headers]
    wrong = [each for each in paths if not may_include(folder, each.parent.as_posix())]
    return [f"{name} includes {each}, which is not in a lower layer" for each in wrong]


def findings_in_binding(file: Path) -> list[str]:
    headers = re.findall(r'^#include ["<]((?:scheduler|runtime)/.*)[">]', file.read_text(), re.MULTILINE)
    return [f"{file.relative_to(ROOT)} includes {each}; a binding has only include/tandem" for each in headers]


def main() -> int:
    files = [file for top in ("include", "runtime", "scheduler") for file in sorted((ROOT / top).rglob("*.*"))]
    found = [line for file in files for line in findings(file)]
    bindings = sorted((ROOT / "bindings").rglob("*.[ch]pp"))
    found += [line for file in bindings for line in findings_in_binding(file)]
    print(*found, f"{len(files) + len(bindings)} files, {len(found)} findings", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
