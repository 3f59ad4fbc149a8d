"""Users' text on a terminal."""

import unicodedata


def printable(text: str) -> str:
    """On one line, and with no control character for the terminal to act on."""
    return "".join(repr(char)[1:-1] if unicodedata.category(char) == "Cc" else char for char in text)


def table(rows: list[list[str]]) -> str:
    """Columns lined up: the first to the left, the others to the right."""
    from rich.console import Console  # a server's install leaves it out
    from rich.table import Column, Table

    grid = Table.grid(Column(), *(Column(justify="right") for _ in rows[0][1:]), padding=(0, 2))
    for row in rows:
        grid.add_row(*map(printable, row))
    console = Console(width=10**6, color_system=None, markup=False, emoji=False, force_jupyter=False)
    with console.capture() as capture:
        console.print(grid)
    return capture.get().rstrip("\n")
