"""Scoring pairs among more texts than memory holds encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..runtime.scoring import Engine

STEP_PAIRS = 16_384


@dataclass
class Encodable:
    """Texts that can be encoded a block at a time."""

    encode: Callable[[np.ndarray], Any]  # given their numbers
    shares: np.ndarray  # of a block, that each takes up

    @cached_property
    def whole(self) -> Any:
        return self.encode(np.arange(len(self.shares)))

    def blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        numbers = self.shares[rows].cumsum().astype(int)
        return np.split(rows, np.flatnonzero(np.diff(numbers)) + 1)


def logits_in_blocks(engine: Engine, texts: Encodable, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Two blocks are in memory at a time. If one holds all the texts, it is encoded once and kept."""
    fits = texts.shares.sum() < 1
    blocks = [np.arange(len(texts.shares))] if fits else texts.blocks(np.union1d(p, q))
    places, logits = [], []
    with progress_bar("Matching", len(p), " pairs") as progress:
        for rows in blocks:
            if not (here := (p >= rows[0]) & (p <= rows[-1])).any():
                continue
            encoded = texts.whole if fits else texts.encode(rows)
            for block in blocks:
                if not len(pairs := np.flatnonzero(here & (q >= block[0]) & (q <= block[-1]))):
                    continue
                others = block if block is rows else np.unique(q[pairs])
                partners = encoded if block is rows else texts.encode(others)
                for step in np.split(pairs, range(STEP_PAIRS, len(pairs), STEP_PAIRS)):
                    own, other = np.searchsorted(rows, p[step]), np.searchsorted(others, q[step])
                    places.append(step)
                    logits.append(engine.logits(encoded, own, partners, other))
                    progress.update(len(step))
                del partners
            del encoded
    return np.concatenate(logits)[np.concatenate(places).argsort()]


def progress_bar(name: str, total: int, unit: str) -> tqdm:
    """Shows on a terminal, and only if the work lasts."""
    return tqdm(desc=name, total=total, unit=unit, unit_scale=True, disable=None, delay=1, leave=False)
