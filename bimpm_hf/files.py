"""Where things are, and writing a result so that it is either whole or absent."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(:[\w.-]+)?", re.ASCII)
FILE_SUFFIX = re.compile(
    r"\.(csv|tsv|tab|txt|jsonl?|ndjson|parquet|pq|xls[xm]?|vec|bin|model|kv|w2v|gz|bz2|xz|zip)$",
    re.IGNORECASE,
)


def is_hub_id(source: object) -> bool:
    """The one rule for "path or Hub id". A mistyped path is neither sent to the Hub nor waited for."""
    if not isinstance(source, str) or not HUB_ID.fullmatch(source) or FILE_SUFFIX.search(source):
        return False
    return not os.path.lexists(source) and not ("/" in source and Path(source).parent.is_dir())


def require_empty(folder: Path) -> None:
    """Refuse to write a model over anything."""
    folder = folder.expanduser()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(
            f"The output {folder} exists and is not an empty folder; choose another or remove it."
        )


def move_model(source: Path, folder: Path) -> list[str]:
    """The config arrives last, and without it nothing takes `folder` for a model. Returns the files."""
    names = sorted((path.name for path in source.iterdir()), key=lambda name: name == "config.json")
    for name in names:
        (source / name).replace(folder / name)
    return names


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Give a path to write a file or folder at. It becomes `target` only if the block ends without error."""
    target = target.expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    beside = target if target.is_dir() else target.parent  # a folder may be a file system of its own
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=beside))
    try:
        yield (unfinished := scratch / "unfinished")
        if target.is_dir() and unfinished.is_dir():
            move_model(unfinished, target)
            return
        if target.exists():
            shutil.copymode(target, unfinished)
        unfinished.replace(target)
    finally:
        shutil.rmtree(scratch)
