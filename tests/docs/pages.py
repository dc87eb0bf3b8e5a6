"""The manual's pages, and the code blocks in them. CONTRIBUTING.md says how a block is written."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Any fence at all, however deep in a list or a quotation, so that none is passed over.
FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d+\.)\s+)?(`{3,}|~{3,})([^`]*)")
EXCUSE = re.compile(r"\s*<!-- not run: (.+) -->\s*")


@dataclass
class Block:
    page: Path
    line: int  # of its first line of code
    language: str
    text: str
    excuse: str | None = None  # why it cannot be run
    output: str | None = None  # what the page says that it prints

    @property
    def name(self) -> str:
        return f"{self.page.name}:{self.line}"


def all_pages() -> list[Path]:
    return [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def fenced_in(page: Path) -> list[Block]:
    lines = page.read_text().splitlines()
    blocks = []
    at = 0
    while at < len(lines):
        at += 1
        opening = FENCE.fullmatch(lines[at - 1])
        if not opening:
            continue
        end = next((n for n in range(at, len(lines)) if lines[n].strip() == opening[1]), len(lines))
        language = opening[2].strip() if end < len(lines) else "unclosed"
        text = textwrap.dedent("".join(line + "\n" for line in lines[at:end]))
        excuse = EXCUSE.fullmatch(lines[at - 2]) if at > 1 else None
        blocks.append(Block(page, at + 1, language, text, excuse[1] if excuse else None))
        at = end + 1
    return blocks


def blocks_in(page: Path) -> list[Block]:
    """Every block but those of plain text. One of output becomes part of the block before it."""
    blocks: list[Block] = []
    for block in fenced_in(page):
        if block.language == "output" and blocks and blocks[-1].output is None:
            blocks[-1].output = block.text
        elif block.language != "text":
            blocks.append(block)
    return blocks


def all_blocks() -> list[Block]:
    return [block for page in all_pages() for block in blocks_in(page)]


def prose_of(page: Path) -> str:
    lines = page.read_text().splitlines()
    for block in fenced_in(page):
        count = block.text.count("\n") + 2
        lines[block.line - 2 : block.line - 2 + count] = [""] * count
    return "\n".join(lines)
