"""Text from a server, made safe for a terminal and for the scripts that parse ours."""

import re
from collections.abc import Iterable, Sequence

GAP = 8
# Control characters but the line feed and the tab; those that reorder or break a line; halves of surrogate pairs.
_HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What Airship's scripts search each command's output for, and how to spell it where it must not be found.
_RESPELLINGS = {
    "processing": (re.compile("(?<=process)(?=ing)", re.IGNORECASE), "-"),
    "lifecycle": (re.compile("(?<=life)(?=cycle)", re.IGNORECASE), "-"),
    "step/": (re.compile("(?<=step)/", re.IGNORECASE), " "),
    "action/": (re.compile("(?<=action)/(?=[0-9A-Z])"), " "),
    "Errors:": (re.compile("(?<=Errors):(?= [0-9])"), ""),
}


def harmless(text: str) -> str:
    """Keeps its lines."""
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(value: object) -> str:
    return harmless(str(value)).replace("\n", " ").replace("\t", " ")


def without(text: str, *searched_for: str) -> str:
    for word in searched_for:
        pattern, replacement = _RESPELLINGS[word]
        text = pattern.sub(replacement, text)
    return text


def table(rows: Iterable[Sequence[object]]) -> str:
    """The last cell is padded too: under `docker run -t`, that keeps a carriage return off its word."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    # One long cell, such as a note that lists 10,000 nodes, must not widen every row.
    widths = [max((len(cell) for cell in column if len(cell) <= 200), default=0) for column in zip(*cells, strict=True)]
    return "\n".join("".join(cell.ljust(w) + " " * GAP for cell, w in zip(row, widths, strict=True)) for row in cells)


def titled_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return table([titles, *(rows or [["None", *[""] * (len(titles) - 1)]])])


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
