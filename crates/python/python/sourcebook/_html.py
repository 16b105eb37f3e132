"""Tables for notebooks. Every text in them is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from ._errors import printable

_MAX_CELL_LENGTH = 400


def table(title: str, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    head = f"<thead>{_row('th', header)}</thead>" if header else ""
    body = "".join(_row("td", row) for row in rows)
    return f"<div><strong>{_text(title)}</strong><table>{head}<tbody>{body}</tbody></table></div>"


def _row(tag: str, cells: Sequence[object]) -> str:
    return (
        "<tr>"
        + "".join(f'<{tag} style="text-align:left">{_text(c)}</{tag}>' for c in cells)
        + "</tr>"
    )


def _text(value: object) -> str:
    text = " ".join(str(value).split())
    text = text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + "…"
    # A notebook would typeset what stands between two dollar signs.
    return escape(printable(text)).replace("$", "<span>$</span>")
