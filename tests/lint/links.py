"""Usage: links.py PAGE...

Checks that each relative link of these Markdown pages leads to a file, and to one of its headings.
"""

import re
import sys
from pathlib import Path


def prose(page: Path) -> str:
    """The page with its code blocks blanked, so that each line keeps its number."""
    return re.sub(r"(?ms)^ *```.*?^ *```", lambda block: "\n" * block[0].count("\n"),
                  page.read_text())


def anchors(page: Path) -> set[str]:
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def broken_links(page: Path) -> list[str]:
    text, broken = prose(page), []
    for link in re.finditer(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / link[1] if link[1] else page
        if not target.exists() or (link[2] and link[2] not in anchors(target)):
            line = text.count("\n", 0, link.start()) + 1
            broken.append(f"{page}:{line}: the link {link[0][1:]} leads nowhere")
    return broken


if __name__ == "__main__":
    sys.exit("\n".join(line for name in sys.argv[1:] for line in broken_links(Path(name))) or 0)
