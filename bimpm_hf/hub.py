"""Asking the Hub for something, and saying why it gave nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import InputError


@contextmanager
def asking_hub(failure: str) -> Iterator[None]:
    """An error inside the block becomes one line: `failure`, then its reason and what to do."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client, its transport and each loader raise their own kinds
        raise InputError(f"{failure}: {' '.join(str(error).split())[:300]}") from error
