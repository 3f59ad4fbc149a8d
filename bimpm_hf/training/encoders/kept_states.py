"""A frozen encoder reads each distinct sentence of a run once, and the run keeps its states."""

import hashlib
import io
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from ...errors import InputError
from ...models.encoder import Encoder, PieceLayer
from ...models.ragged import Spans
from ...runtime.sentences import read_pairs
from ..splits import Splits

logger = logging.getLogger(__name__)

MEMORY_BUDGET = 10**9  # bytes for the states of a split; more go to a file in the run's folder
STEP = 256  # sentences
ID = np.dtype(np.int32)


@dataclass
class Shelf:
    """The states of some sentences, end to end. A sentence's key is the bytes of its ids."""

    file: Any
    dtype: torch.dtype
    offsets: dict[bytes, int]

    def read(self, key: bytes, into: Tensor) -> None:
        self.file.seek(self.offsets[key])
        self.file.readinto(found := bytearray(into.numel() * self.dtype.itemsize))
        into.copy_(torch.frombuffer(found, dtype=self.dtype).view_as(into))


class KeptStates(nn.Module):
    """Stands in for the encoder. It holds no weights, so the checkpoints of a run stay small."""

    def __init__(self, shelves: list[Shelf], size: int) -> None:
        super().__init__()
        self.shelves, self.size = shelves, size

    def forward(self, ids: Tensor, spans: Spans) -> Tensor:
        states = torch.empty(len(ids), self.size)
        for key, rows in zip(keys_of(ids, spans), states.split(spans.lengths.tolist()), strict=True):
            next(shelf for shelf in self.shelves if key in shelf.offsets).read(key, rows)
        return states.to(ids.device)


@contextmanager
def states_kept(model: Any, tokenizer: Any, splits: Splits, folder: Path, weights: str) -> Iterator[None]:
    """Inside the block, a frozen encoder knows only the sentences of `splits`. `weights` identifies it."""
    # A CUDA device encodes a batch sooner than the states could be fetched.
    if not getattr(model.config, "freeze_encoder", False) or model.device.type == "cuda":
        yield
        return
    layer = model.backbone.words
    encoder, size = layer.encoder, 2 * layer.width
    shelves: list[Shelf] = []
    with ExitStack() as files:
        # Validation is exact, so that its results are the saved model's. Training does as well in 16 bits.
        for pairs, dtype in zip(splits.possible_texts(), (torch.float32, torch.bfloat16), strict=True):
            new = distinct_keys(layer, tokenizer, pairs).difference(*(shelf.offsets for shelf in shelves))
            keys = sorted(new, key=lambda key: (len(key), key))
            ends = np.cumsum([0, *(len(key) // ID.itemsize * size * dtype.itemsize for key in keys)])
            file: Any = io.BytesIO()
            if ends[-1] > MEMORY_BUDGET:
                contents = hashlib.sha256(b"".join([weights.encode(), *keys])).hexdigest()[:16]
                path = folder / f"states-{contents}-{os.environ.get('RANK', 0)}"
                file = files.enter_context(with_room(path, ends[-1]).open("a+b"))
            fill(file, encoder, keys, ends, dtype)
            shelves.append(Shelf(file, dtype, dict(zip(keys, ends[:-1].tolist(), strict=True))))
        layer.encoder = KeptStates(shelves, size)
        try:
            yield
        finally:
            layer.encoder = encoder


def keys_of(ids: Tensor, spans: Spans) -> list[bytes]:
    flat = ids.cpu().numpy().astype(ID)
    return [part.tobytes() for part in np.split(flat, spans.starts[1:].tolist())]


def distinct_keys(layer: PieceLayer, tokenizer: Any, pairs: Iterable[tuple[str, str]]) -> set[bytes]:
    sentences, _ = read_pairs(tokenizer.backend_tokenizer, pairs)
    steps = np.split(sentences.ids, sentences.starts[STEP::STEP])
    return {key for ids in steps for key in keys_of(*layer.frame(torch.from_numpy(ids)))}


def with_room(path: Path, size: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(path.parent).free + (path.stat().st_size if path.exists() else 0)
    if size > free:
        raise InputError(
            f"The encoder's states need {size / 1e9:.1f} GB in {path.parent}, where {free / 1e9:.1f} GB are "
            "free; choose an output on a larger disk, fewer pairs or a lower `max_length=`."
        )
    logger.info("Keeping %.1f GB of the encoder's states in %s until the run ends.", size / 1e9, path.parent)
    return path


@torch.inference_mode()
def fill(file: Any, encoder: Encoder, keys: list[bytes], ends: np.ndarray, dtype: torch.dtype) -> None:
    """Write the states of `keys`, after the last whole step that an interrupted run has left in `file`."""
    done = int(np.searchsorted(ends, file.seek(0, os.SEEK_END), side="right")) - 1
    if done == len(keys):
        return
    done -= done % STEP
    file.seek(file.truncate(ends[done]))
    device = encoder.transformer.device
    if dtype == torch.bfloat16 and has_fast_bfloat16(device):
        encoder = deepcopy(encoder).to(dtype)
    shown = {"desc": "Encoding", "unit": "B", "unit_scale": True, "disable": None}
    with tqdm(total=int(ends[-1]), initial=int(ends[done]), **shown) as progress:
        for start in range(done, len(keys), STEP):
            step = keys[start : start + STEP]
            ids = torch.tensor(np.frombuffer(b"".join(step), ID), dtype=torch.long, device=device)
            lengths = torch.tensor([len(key) // ID.itemsize for key in step], device=device)
            states = encoder(ids, Spans.end_to_end(lengths)).to("cpu", dtype)
            progress.update(file.write(states.view(torch.uint8).numpy()))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Where the hardware has it, it is at least twice as fast; elsewhere it is far slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
