"""Writing a result so that it is either whole or absent."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


def require_empty(folder: Path) -> None:
    """Refuse to write a model over anything."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(
            f"The output {folder} exists and is not an empty folder; choose another or remove it."
        )


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Give a path to write a file or folder at. It becomes `target` only if the block ends without error."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent))
    try:
        yield scratch / "unfinished"
        (scratch / "unfinished").replace(target)
    finally:
        shutil.rmtree(scratch)
