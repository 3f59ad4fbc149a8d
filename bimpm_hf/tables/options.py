"""The options that override how a source of pairs is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError

TASKS = ("classes", "ranking", "scores", "matches", "groups")


def _option(help: str) -> Any:
    return field(default=None, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """Each is decided from the data when None. Each also takes the string typed on a command line."""

    columns: str | Sequence[str | int] | None = _option(
        "TEXT,TEXT_PAIR[,LABEL]: the columns to read, by name or 0-based position; + joins fields"
    )
    task: str | None = _option(
        "classes, ranking or scores; matches if each row is one; groups for texts with intents"
    )
    encoding: str | None = _option("a text file's encoding, such as utf-8 or cp1252")
    delimiter: str | None = _option("the character between fields, or the word tab")
    quoting: bool | str | None = _option("yes if quotes enclose fields as in CSV, no if they are text")
    header: bool | str | None = _option("yes if the table's first row names the columns, else no")
    group: str | int | None = _option(
        "the column that is equal for one question's candidates, or for texts of one intent"
    )
    positive: str | int | None = _option("the positive one of two labels")
    unlabelled: str | Sequence[str | int] | None = _option(
        "the values that mean no label, with commas between; an empty cell always does"
    )
    sheet: str | int | None = _option("a workbook's sheet, by name or 0-based position")
    split: str | None = _option("the one split to read of a folder, Hub data set or split column")
    # The program's own, and not for users to give:
    fields: Sequence[Sequence[str]] | None = None  # of the two records that a model was trained on
    lone_texts: bool = False  # a row may be a single text, so a comma need not be a delimiter

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise InputError(f"`task=` must be one of {', '.join(TASKS)}, not {self.task!r}.")


def as_flag(value: bool | str | None, option: str) -> bool | None:
    if value is None:
        return None
    word = str(value).lower()
    if word not in ("yes", "true", "1", "no", "false", "0"):
        raise InputError(f"{option} must be yes or no, not {value!r}.")
    return word in ("yes", "true", "1")


def as_list(value: str | Sequence[Any]) -> list[Any]:
    return value.split(",") if isinstance(value, str) else list(value)


def position_of(wanted: str | int, names: Sequence[str]) -> int | None:
    """Find a column or sheet by its name, else by its name in any case, else by its position."""
    if isinstance(wanted, str):
        if wanted in names:
            return names.index(wanted)
        wanted = wanted.strip().casefold()
        if wanted in (folded := [name.strip().casefold() for name in names]):
            return folded.index(wanted)
    return int(wanted) if str(wanted).isdecimal() and int(wanted) < len(names) else None
