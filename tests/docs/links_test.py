"""Every link within the checkout leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path

from pages import all_pages, prose_of


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page}: {link} leads nowhere")
    return broken


if __name__ == "__main__":
    sys.exit("\n".join(link for page in all_pages() for link in broken_links(page)) or 0)
