"""How a block of each language is checked. A check returns what the block printed, or raises Failed or Skipped."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import programs
from pages import ROOT, Block, blocks_in

# These change the machine or the build under test, so a block that uses one is never run.
INTRUSIVE = re.compile(
    r"(?<![\w./-])(sudo|apt|apt-get|dpkg|pip|micromamba|git|curl|wget|cmake|ctest|cpack|ninja|make|rm|scripts/\w+|\.ci/\w+)"
    r"(?![\w./-])"
)


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


@dataclass
class Build:
    """The build under test, as CMakeLists.txt describes it."""

    folder: str
    cmake: str
    backend: str
    targets: list[str]  # the optional ones that it has
    python: str

    @property
    def work(self) -> Path:
        return Path(self.folder, "tests/docs/work")

    def lack_for(self, block: Block) -> str | None:
        if block.language == "cuda" and self.backend != "cuda":
            return "this build has no CUDA compiler"
        return next((f"tandem::{n} is not built" for n in programs.components_of(block) if n not in self.targets), None)

    def command_for(self, block: Block) -> list[str]:
        if lack := self.lack_for(block):
            raise Skipped(lack)
        return [str(self.work / "programs" / programs.program_of(block)), programs.namespace_of(block)]


def run(*command: str | Path, stdin: str = "", **variables: str) -> str:
    result = subprocess.run(
        command, input=stdin, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    print(result.stdout, result.stderr, sep="", end="")
    if result.returncode != 0:
        raise Failed(f"{Path(command[0]).name} ended with status {result.returncode}")
    return result.stdout


def stop_if_excused(block: Block, checked: str) -> None:
    if block.excuse:
        raise Skipped(f"{block.excuse}; {checked}")


def with_page_lines(block: Block) -> str:
    return "\n" * (block.line - 1) + block.text


def check_cpp(block: Block, build: Build) -> str:
    command = build.command_for(block)
    stop_if_excused(block, "it compiles")
    return run(*command)


def check_python(block: Block, build: Build) -> str:
    compile(with_page_lines(block), block.page, "exec")
    stop_if_excused(block, "its syntax is right")
    if "python" not in build.targets:
        raise Skipped("the Python binding is not built")
    Path("block.py").write_text(with_page_lines(block))
    return run(build.python, "-B", "block.py", PYTHONPATH=f"{build.folder}/python")


def lua_paths(build: Build, version: str) -> dict[str, str]:
    folder = f"{build.folder}/lua/{version}"
    return {"LUA_PATH": f"{folder}/?.lua;{folder}/?/init.lua;;", "LUA_CPATH": f"{folder}/?.so;;"}


def check_lua(block: Block, build: Build) -> str:
    if "lua" not in build.targets:
        raise Skipped("the Lua module is not built")
    Path("block.lua").write_text(with_page_lines(block))
    run("lua5.4", "-e", "assert(loadfile('block.lua'))")
    stop_if_excused(block, "its syntax is right")
    if "luajit" in build.targets:
        run("luajit", "block.lua", **lua_paths(build, "5.1"))
    return run("lua5.4", "block.lua", **lua_paths(build, "5.4"))


def check_cmake(block: Block, build: Build) -> str:
    """Configures it against the installed package, with empty sources. tests/package builds such projects."""
    stop_if_excused(block, "nothing was checked")
    for name in re.findall(r"tandem::(\w+)", block.text):
        if (ROOT / "integrations" / name).is_dir() and name not in build.targets:
            raise Skipped(f"tandem::{name} is not built")
    opening = "" if "project(" in block.text else "cmake_minimum_required(VERSION 3.25)\nproject(block CXX)\n"
    Path("CMakeLists.txt").write_text(opening + block.text)
    for source in re.findall(r"\b\w+\.cpp\b", block.text):
        Path(source).touch()
    settings = [f"-DCMAKE_PREFIX_PATH={build.work}/prefix", "-DTANDEM_GPU=none"]
    offline = [f"-DFETCHCONTENT_SOURCE_DIR_TANDEM={ROOT}", "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"]
    return run(build.cmake, "-S.", "-Bbuild", "--no-warn-unused-cli", *settings, *offline)


def require_program(name: str, build: Build) -> None:
    if (ROOT / "examples" / name).is_dir() and not Path(build.folder, "bin", name).exists():
        raise Skipped(f"the example {name} is not built")


def lay_out_for_shell(block: Block, commands: str, build: Build) -> None:
    """Makes the current folder look like a built checkout, in which ./NAME is the page's last program so far."""
    Path("build").mkdir()
    Path("build/bin").symlink_to(Path(build.folder, "bin"))
    for folder in ("examples", "tests"):
        Path(folder).symlink_to(ROOT / folder)
    earlier = [b for b in blocks_in(block.page) if b.line < block.line and b.language in programs.LANGUAGES]
    for name in re.findall(r"(?<!\S)\./(\w+)(?!\S)", commands):
        if not earlier:
            raise Failed(f"./{name} stands for the last C++ block before this one, and there is none")
        Path(name).write_text(f'#!/bin/sh\nexec {shlex.join(build.command_for(earlier[-1]))} "$@"\n')
        Path(name).chmod(0o755)


def check_shell(block: Block, build: Build) -> str:
    run("bash", "-n", stdin=block.text)
    commands = re.sub(r"(?m)(^|\s)#.*", "", block.text)
    for path in re.findall(r"(?<![\w./-])(?:scripts|\.ci|tests|perf|examples|docs)/[\w./-]+", commands):
        if not (ROOT / path).exists():
            raise Failed(f"the checkout has no {path}")
    stop_if_excused(block, "its syntax and paths are right")
    if found := INTRUSIVE.search(commands):
        raise Failed(f"a block that uses {found[0]} is not run; put <!-- not run: WHY --> on the line before it")
    for name in re.findall(r"build/bin/(\w+)", commands):
        require_program(name, build)
    if "lua5.4" in commands and "lua" not in build.targets:
        raise Skipped("the Lua module is not built")
    lay_out_for_shell(block, commands, build)
    variables = {"PATH": f"{build.folder}/bin:{os.environ['PATH']}", "HOME": os.getcwd(), "TANDEM_DEVICES": "none"}
    return run("bash", "-e", "-o", "pipefail", "-c", block.text, **variables, **lua_paths(build, "5.4"))


def check_usage(block: Block, build: Build) -> str:
    for line in block.text.splitlines():
        name = line.split()[0]
        require_program(name, build)
        known = re.findall(r"--?[a-z][\w-]*", run(Path(build.folder, "bin", name), "--help"))
        if unknown := [option for option in re.findall(r"(?<![\w-])--?[a-z][\w-]*", line) if option not in known]:
            raise Failed(f"{name} --help does not list {', '.join(unknown)}")
    return ""


def check_json(block: Block, _: Build) -> str:
    json.loads(with_page_lines(block))
    return ""


CHECKS = {
    "cpp": check_cpp,
    "cuda": check_cpp,
    "python": check_python,
    "lua": check_lua,
    "cmake": check_cmake,
    "sh": check_shell,
    "usage": check_usage,
    "json": check_json,
}
