"""The error that users see, and how values appear in its message."""

from collections.abc import Iterable
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Bad input. The message is one line: what was expected, what came, and what to do.

    Messages name options as keywords in backticks, `header=False` or `columns=`; the command shows flags.
    """


def shown(value: Any) -> str:
    """A value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[Any], limit: int = 20) -> str:
    texts = [shown(value) for value in islice(values, limit + 1)]
    return ", ".join(texts[:limit] + ["..."] * (len(texts) > limit)) or "none"
