"""Where things are, and writing a result so that it is either whole or absent."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(:[\w.-]+)?", re.ASCII)
FILE_SUFFIX = re.compile(
    r"\.(csv|tsv|tab|txt|jsonl?|ndjson|parquet|pq|xls[xm]?|vec|bin|model|kv|w2v|gz|bz2|xz|zip)$",
    re.IGNORECASE,
)
LEFTOVERS = ".*.partial"  # what a killed writer leaves behind
# safetensors, tokenizers and torch report a failed write only in words.
FAILED_WRITE = re.compile(
    r"(os error|Os \{ code:) (27|28|69|112|122)\b|PytorchStreamWriter|unexpected pos|iostream error"
)


def is_hub_id(source: object) -> bool:
    """The one rule for "path or Hub id". A mistyped path is neither sent to the Hub nor waited for."""
    if not isinstance(source, str) or not HUB_ID.fullmatch(source) or FILE_SUFFIX.search(source):
        return False
    return not os.path.lexists(source) and not ("/" in source and Path(source).parent.is_dir())


def digest(paths: Iterable[Path]) -> str:
    """Changes when the contents of any of these files do."""
    total = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def require_empty(folder: Path) -> None:
    """Refuse to write a model over anything."""
    folder = folder.expanduser()
    if folder.exists() and not (folder.is_dir() and all(path.match(LEFTOVERS) for path in folder.iterdir())):
        raise InputError(
            f"The output {folder} exists and is not an empty folder; choose another or remove it."
        )


def move_model(source: Path, folder: Path) -> list[str]:
    """What marks `folder` as a whole model or index arrives last. Returns the files."""
    marks = ("config.json", "index.zip")
    names = sorted((path.name for path in source.iterdir()), key=marks.__contains__)
    for name in names:
        (source / name).replace(folder / name)
    return names


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """A full disk is reported as such, whichever library ran into it."""
    try:
        yield
    except Exception as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if isinstance(error, InputError) or not (is_full or FAILED_WRITE.search(str(error))):
            raise
        raise InputError(
            f"There is no room to write {target}; free some disk space and try again."
        ) from error


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Give a path to write a file or folder at. It becomes `target` only if the block ends without error."""
    target = target.expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    beside = target if target.is_dir() else target.parent  # a folder may be a file system of its own
    with (
        writing(target),
        tempfile.TemporaryDirectory(".partial", f".{target.name}.", beside, True) as scratch,
    ):
        yield (unfinished := Path(scratch, "unfinished"))
        if target.is_dir() and unfinished.is_dir():
            require_empty(target)  # another writer may have been quicker
            move_model(unfinished, target)
            for leftover in target.glob(LEFTOVERS):
                shutil.rmtree(leftover, ignore_errors=True)
            return
        if target.exists():
            shutil.copymode(target, unfinished)
        unfinished.replace(target)
