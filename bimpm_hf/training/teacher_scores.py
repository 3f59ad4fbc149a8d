"""A teacher's outputs on disk, filed by their pairs, so that no run asks for a pair twice."""

import hashlib
import json
from pathlib import Path

import numpy as np

from ..files import staged
from ..runtime.checkpoints import undamaged


class KeptScores:
    """The files hold hashes of the pairs, and no text."""

    def __init__(self, folder: Path, teacher_digest: str) -> None:
        self.folder, self.prefix = folder, f"teacher-{teacher_digest[:16]}"
        self.outputs: dict[bytes, np.ndarray] = {}
        for path in sorted(folder.glob(f"{self.prefix}-*.npz")):
            with undamaged(path), np.load(path, allow_pickle=False) as arrays:
                self.outputs.update(zip(map(bytes, arrays["keys"]), arrays["outputs"], strict=True))

    def __contains__(self, pair: tuple[str, str]) -> bool:
        return key_of(pair) in self.outputs

    def __getitem__(self, pair: tuple[str, str]) -> np.ndarray:
        return self.outputs[key_of(pair)]

    def add(self, pairs: list[tuple[str, str]], outputs: np.ndarray) -> None:
        keys = [key_of(pair) for pair in pairs]
        path = self.folder / f"{self.prefix}-{hashlib.sha256(b''.join(keys)).hexdigest()[:16]}.npz"
        with staged(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, keys=np.array([list(key) for key in keys], np.uint8), outputs=outputs)
        self.outputs.update(zip(keys, outputs, strict=True))


def key_of(pair: tuple[str, str]) -> bytes:
    return hashlib.sha256(json.dumps(pair).encode()).digest()[:16]
