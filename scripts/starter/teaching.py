"""What the teacher says of the sources' pairs, and of each text with its neighbours in meaning."""

import numpy as np
import pandas
import torch
from pandas import DataFrame
from sources import Source, texts_of

from bimpm_hf import Matcher
from bimpm_hf.models.encoder import sentence_vectors
from bimpm_hf.training.encoders.kept_states import has_fast_bfloat16

STEP = 2_000  # texts
DEPTH = 100  # neighbours are drawn from so many of the nearest, and a nearer one is likelier
RANDOM_SHARE = 0.06


def neighbours(vectors: torch.Tensor, count: int, random: np.random.Generator) -> np.ndarray:
    """(pairs, 2): each text with `count` others."""
    depth = min(DEPTH, len(vectors))
    nearest = (
        torch.cat([(part @ vectors.T).topk(depth).indices for part in vectors.split(STEP)]).cpu().numpy()
    )
    places = (depth ** (random.random((len(vectors), count)) ** 1.3)).astype(int)  # 0 is the text itself
    others = np.take_along_axis(nearest, places, axis=1).ravel()
    is_random = random.random(len(others)) < RANDOM_SHARE
    others[is_random] = random.integers(len(vectors), size=is_random.sum())
    return np.unique(np.sort(np.stack([np.arange(len(vectors)).repeat(count), others], axis=1)), axis=0)


@torch.inference_mode()
def scored_pairs(teacher: Matcher, rows: DataFrame, source: Source) -> DataFrame:
    """Some of `rows` and many more, with the teacher's logit and the encoder's cosine."""
    texts = pandas.Index(texts_of(rows)[: source.scored])
    rows = rows[rows.text.isin(texts) & rows.text_pair.isin(texts)]
    device = teacher.scorer.engine.device
    quickly = torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))
    with quickly:
        encoded, _ = teacher.scorer.encode(texts.tolist())
    pieces = encoded.words
    steps = (pieces.padded(pieces.spans[start : start + STEP]) for start in range(0, len(texts), STEP))
    vectors = torch.cat([sentence_vectors(step, teacher.config.pooling) for step in steps])

    with quickly:
        mined = neighbours(vectors, source.neighbours, np.random.default_rng(0))
    rows = pandas.concat([rows, DataFrame({"text": texts[mined[:, 0]], "text_pair": texts[mined[:, 1]]})])
    p, q = texts.get_indexer(rows.text), texts.get_indexer(rows.text_pair)
    first = np.unique(np.minimum(p, q) * len(texts) + np.maximum(p, q), return_index=True)[1]
    rows, p, q = rows.iloc[first], p[first], q[first]
    logits = teacher.scorer.engine.logits(encoded, p, encoded, q)
    cosines = (vectors[p] * vectors[q]).sum(1).cpu().numpy()
    return rows.assign(teacher=logits[:, 1] - logits[:, 0], cosine=cosines)
