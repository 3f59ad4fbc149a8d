"""The bundled model. This folder has its weights, tokenizer and card; its code is that of `models/`."""

import filecmp
import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..files import staged

BUNDLED = Path(__file__).parent
WEIGHTS = BUNDLED / "model.safetensors"


def is_starter(folder: Path) -> bool:
    """By its weights, so that its terms also follow a copy."""
    weights = folder / WEIGHTS.name
    return weights.is_file() and filecmp.cmp(weights, WEIGHTS, shallow=False)


@cache
def whole_folder() -> str:
    """The starter with its code beside it, like any checkpoint. Written once, to the Hugging Face cache."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    code = (BUNDLED.parent / "models").glob("[!_]*.py")
    files = {path.name: path.read_bytes() for path in sorted([*BUNDLED.glob("[!_]*"), *code])}
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
    folder = Path(HF_ASSETS_CACHE, "bimpm-hf", version, "starter")
    if not all((folder / name).is_file() for name in files):
        with suppress(OSError), staged(folder) as unfinished:
            unfinished.mkdir()
            for name, content in files.items():
                (unfinished / name).write_bytes(content)
    # Remote code is run from that cache too, so where it is read-only the code would be of no use.
    return str(folder if (folder / "config.json").is_file() else BUNDLED)
