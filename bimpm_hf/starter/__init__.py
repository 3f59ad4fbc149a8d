"""The bundled model. This folder has its weights, tokenizer and card; its code is that of `models/`."""

import filecmp
import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import InputError
from ..files import staged

BUNDLED = Path(__file__).parent
WEIGHTS = BUNDLED / "model.safetensors"
EARLIER = {10_329_404: "ff74d9d79eac253775ded959b33a7d9f2305720fd635bf078824d5e1c9aa4383"}  # size: SHA-256


def is_starter(folder: Path) -> bool:
    """By its weights, so that its terms also follow a copy, even of an earlier release's."""
    weights = folder / WEIGHTS.name
    if not weights.is_file():
        return False
    if known := EARLIER.get(weights.stat().st_size):
        return hashlib.sha256(weights.read_bytes()).hexdigest() == known
    return filecmp.cmp(weights, WEIGHTS, shallow=False)


@cache
def whole_folder() -> str:
    """The starter with its code beside it, like any checkpoint. Written once, to the Hugging Face cache."""
    from filelock import FileLock
    from huggingface_hub.constants import HF_ASSETS_CACHE

    code = (BUNDLED.parent / "models").glob("[!_]*.py")
    files = {path.name: path.read_bytes() for path in sorted([*BUNDLED.glob("[!_]*"), *code])}
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
    folder = Path(HF_ASSETS_CACHE, "bimpm-hf", version, "starter")
    with suppress(OSError, InputError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # workers often start together
            for name, content in sorted(files.items(), key=lambda file: file[0] == "config.json"):
                if not (folder / name).is_file():
                    with staged(folder / name) as unfinished:
                        unfinished.write_bytes(content)
    # Remote code is run from that cache too, so where it is read-only the code would be of no use.
    return str(folder if (folder / "config.json").is_file() else BUNDLED)
