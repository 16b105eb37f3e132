"""Finds the manual's pages, and their code blocks, tables, links and anchors."""

import re
from dataclasses import dataclass

from support import ROOT

PAGES = [
    str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]

# A fenced block, and the `text` block that may come next.
BLOCK = re.compile(
    r"^```(?P<language>.*)\n(?P<code>(?s:.*?))^```\n(?:\n*```text\n(?P<output>(?s:.*?))^```\n)?",
    re.MULTILINE,
)


@dataclass
class Block:
    page: str
    line: int
    language: str
    code: str
    output: str | None
    """What the page says that the code prints."""

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(page):
    text = (ROOT / page).read_text()
    found = [
        Block(page, text.count("\n", 0, match.start()) + 1, **match.groupdict())
        for match in BLOCK.finditer(text)
    ]
    assert "```" not in prose(page), f"{page} has a code block that is indented or not closed"
    return found


def prose(page):
    return BLOCK.sub("", (ROOT / page).read_text())


def table(page, heading):
    """The rows of the one table whose first column has this heading, as lists of cells."""
    [body] = re.findall(rf"^\| {re.escape(heading)} \|.*\n\|-.*\n((?:\|.*\n)+)", prose(page), re.M)
    return [row[2:-2].split(" | ") for row in re.sub(r"\| \|", "|  |", body).splitlines()]


def code_spans(text):
    return re.findall(r"`([^`]+)`", text)


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", prose(page))


def anchors(page):
    """The anchors that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
