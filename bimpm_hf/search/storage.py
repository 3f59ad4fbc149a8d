"""An index on disk: a copy of its model, and one archive that is replaced whole."""

import json
import shutil
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import require_empty, staged
from ..runtime.checkpoints import CARD_FILE, model_digest, model_files, require_unchanged, undamaged
from ..tables.writing import as_json
from .corpus import Corpus

FORMAT_VERSION = 1
ARCHIVE, MODEL_FOLDER = "index.zip", "model"


@dataclass
class Stored:
    corpus: Corpus
    label: str | None
    model_digest: str
    vectors: np.ndarray | None  # of the distinct texts, if the model retrieves by vectors


def is_index(source: Any) -> bool:
    return isinstance(source, str | Path) and (Path(source).expanduser() / ARCHIVE).is_file()


def require_index(folder: str | Path) -> None:
    if not is_index(folder):
        raise InputError(f"{folder} is no saved index; give a folder that Index.save or bimpm index wrote.")


def read_index(folder: Path) -> Stored:
    with undamaged(folder / ARCHIVE) as path, zipfile.ZipFile(path) as archive:
        saved = json.loads(archive.read("index.json"))
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This index has format {saved['format_version']}, and this release reads up to format "
                f"{FORMAT_VERSION}; upgrade bimpm-hf."
            )
        has_vectors = "vectors.npy" in archive.namelist()
        vectors = np.load(archive.open("vectors.npy"), allow_pickle=False) if has_vectors else None
        return Stored(Corpus(**saved["corpus"]), saved["label"], saved["model_digest"], vectors)


def write_index(stored: Stored, model: Path, folder: Path) -> None:
    if is_index(folder):
        require_no_loss(stored, folder)
        with staged(folder / ARCHIVE) as unfinished:
            write_archive(stored, unfinished)
        return
    require_empty(folder)
    require_unchanged(model, stored.model_digest)
    with staged(folder) as unfinished:
        for path in [*model_files(model), *model.glob(CARD_FILE)]:
            (copy := unfinished / MODEL_FOLDER / path.relative_to(model)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(path, copy)
        write_archive(stored, unfinished / ARCHIVE)


def require_no_loss(stored: Stored, folder: Path) -> None:
    """An index may replace only an earlier state of itself."""
    old = read_index(folder).corpus
    texts, groups = stored.corpus.texts, stored.corpus.groups
    same_rows = old.texts == texts[: len(old.texts)] and set(old.names) <= set(stored.corpus.names)
    same_groups = as_json(old.groups) == as_json(groups and groups[: len(old.texts)])
    if not (same_rows and same_groups and model_digest(folder / MODEL_FOLDER) == stored.model_digest):
        raise InputError(
            f"{folder} holds an index of other rows or another model; choose another or remove it."
        )


def write_archive(stored: Stored, path: Path) -> None:
    corpus = {field.name: getattr(stored.corpus, field.name) for field in fields(Corpus)}
    facts = {"format_version": FORMAT_VERSION, "label": stored.label, "model_digest": stored.model_digest}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("index.json", as_json(facts | {"corpus": corpus}).encode(errors="backslashreplace"))
        if stored.vectors is not None:
            with archive.open("vectors.npy", "w", force_zip64=True) as file:
                np.save(file, stored.vectors)
