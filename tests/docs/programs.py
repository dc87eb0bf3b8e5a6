"""Makes a CMake project of the manual's C++ blocks, which uses an installed Tandem as a reader's would.

Most of a block's time would go into the headers. So blocks that include the same ones of Tandem's share a program, in
which each has a namespace, and the first argument says which to run.
"""

import re
from pathlib import Path

from pages import ROOT, Block

LANGUAGES = ("cpp", "cuda")
INCLUDE = re.compile(r"^#include <(.+)>.*", re.MULTILINE)
MAIN = re.compile(r"^(int main\(.*?^)\}", re.MULTILINE | re.DOTALL)
# nvcc wants function objects outside functions, so that is where a fragment's types go.
TYPE = re.compile(r"^(?:template <.*\n)?(?:struct|class) (?:.*\};.*|(?s:.*?)^\};.*)", re.MULTILINE)

FRAGMENT_HEADERS = ["tandem/tandem.hpp", "algorithm", "cassert", "cstdio", "numeric", "span", "string", "vector"]

DISPATCH = """
template <class Main>
int call(Main* main_of_block, int count, char** words) {
  if constexpr (std::is_invocable_v<Main*>) return main_of_block();
  else return main_of_block(count - 1, words + 1);
}

int main(int count, char** words) {
%s  return 2;
}
"""


def is_whole(block: Block) -> bool:
    return "int main(" in block.text


def headers_of(block: Block) -> list[str]:
    return ([] if is_whole(block) else FRAGMENT_HEADERS) + INCLUDE.findall(block.text)


def own_headers_of(block: Block) -> list[str]:
    return sorted({Path(header).stem for header in headers_of(block) if header.startswith("tandem/")})


def components_of(block: Block) -> list[str]:
    return [name for name in own_headers_of(block) if (ROOT / "integrations" / name).is_dir()]


def program_of(block: Block) -> str:
    return "_".join([block.language, *own_headers_of(block)])


def namespace_of(block: Block) -> str:
    return re.sub(r"\W", "_", block.name)


def source_of(block: Block) -> str:
    def placed(text: str, lines_before: int = 0) -> str:
        return f'#line {block.line + lines_before} "{block.page}"\n{text}\n'

    text = INCLUDE.sub("", block.text)
    if is_whole(block):
        code = placed(MAIN.sub(r"\1return 0; }", text))
    else:
        types = "".join(placed(found[0], text.count("\n", 0, found.start())) for found in TYPE.finditer(text))
        statements = TYPE.sub(lambda found: "\n" * found[0].count("\n"), text)
        runtime = "" if re.search(r"^tandem::[\w:]*runtime rt\b", text, re.MULTILINE) else "tandem::runtime rt;"
        code = f"{types}int main() {{ {runtime}\n{placed(statements)}return 0; }}\n"
    return f"namespace {namespace_of(block)} {{\n{code}}}\n"


def program_text(blocks: list[Block]) -> str:
    headers = dict.fromkeys([*(header for block in blocks for header in headers_of(block)), "string_view"])
    choices = "".join(
        f'  if (std::string_view(words[1]) == "{name}") return call(&{name}::main, count, words);\n'
        for name in map(namespace_of, blocks)
    )
    return "".join([*(f"#include <{header}>\n" for header in headers), *map(source_of, blocks), DISPATCH % choices])


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def write_project(folder: Path, blocks: list[Block], all_for_gpu: bool) -> None:
    programs: dict[str, list[Block]] = {}
    for block in blocks:
        programs.setdefault(program_of(block), []).append(block)
    components = sorted({name for block in blocks for name in components_of(block)})
    lines = [
        "cmake_minimum_required(VERSION 3.25)",
        "project(manual CXX)",
        f"find_package(tandem REQUIRED {' '.join(components)})",
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, members in programs.items():
        write_if_changed(folder / f"{name}.cpp", program_text(members))
        libraries = " ".join(f"tandem::{library}" for library in components_of(members[0]) or ["tandem"])
        lines += [f"add_executable({name} {name}.cpp)", f"target_link_libraries({name} PRIVATE {libraries})"]
        if all_for_gpu or members[0].language == "cuda":
            lines.append(f"tandem_enable_gpu({name})")
    write_if_changed(folder / "CMakeLists.txt", "\n".join(lines) + "\n")
