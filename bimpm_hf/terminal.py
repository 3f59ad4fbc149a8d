"""Users' text on a terminal."""

import unicodedata


def printable(text: str) -> str:
    """On one line, and with no control character for the terminal to act on."""
    return "".join(repr(char)[1:-1] if unicodedata.category(char) == "Cc" else char for char in text)


def width_of(text: str) -> int:
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def table(rows: list[list[str]]) -> str:
    """Columns lined up: the first to the left, the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, cells)) for cells in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        padded = (" " * (width - width_of(cell)) + cell for cell, width in zip(rest, widths[1:], strict=True))
        lines.append("  ".join([first + " " * (widths[0] - width_of(first)), *padded]))
    return "\n".join(lines)
