"""The encoder's plain cosine: where a new model starts, and what a trained one is compared with."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...evaluation.metrics import NDCG, measure
from ...pairs.pairs import Pairs
from ...runtime.checkpoints import has_encoder
from ...runtime.torch_engine import scorer_of
from ..splits import Splits

SAMPLE_PAIRS = 512
NEEDS_NO_THRESHOLD = ("map", "mrr", NDCG, "roc_auc", "pearson", "spearman")


def plain_cosines(model: Any, tokenizer: Any, pairs: Pairs) -> np.ndarray:
    scorer = scorer_of(model, tokenizer)
    engine: Any = scorer.engine
    cosines = []
    for chunk in scorer.chunks(pairs):
        encoded, places = scorer.encode_pairs(chunk)
        cosines.append(engine.sentence_vectors(encoded)[places].prod(axis=1).sum(axis=1))
    return np.concatenate(cosines)


def cosine_metrics(model: Any, tokenizer: Any, splits: Splits) -> dict[str, float]:
    """Empty without an encoder, and for more than two classes, which one number cannot tell apart."""
    pairs = splits.validation
    assert pairs.task
    if not has_encoder(model.config) or len(pairs.task.outputs) > 2:
        return {}
    if splits.exam:
        return splits.exam.of_cosines()
    metrics = measure(pairs, plain_cosines(model, tokenizer, pairs)[:, None])
    return {name: metrics[name] for name in NEEDS_NO_THRESHOLD if name in metrics}


@torch.no_grad()
def start_from_cosine(model: Any, tokenizer: Any, pairs: Pairs) -> None:
    """Standardise the model's features on a sample, and let it answer by the cosine alone."""
    sample = pairs.select(np.random.default_rng(0).permutation(len(pairs))[:SAMPLE_PAIRS])
    assert sample.task and sample.labels is not None
    backbone, output = model.backbone, model.head.output
    seen: list[Tensor] = [torch.zeros(1, len(backbone.features.mean), device=model.device)]
    with backbone.features.register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(0, 1))):
        scorer_of(model, tokenizer).logits(sample)
    cosines = torch.from_numpy(plain_cosines(model, tokenizer, sample))[:, None].to(model.device)
    for layer, values in ((backbone.features, torch.cat(seen)), (backbone.cosine, cosines)):
        layer.mean.copy_(values.mean(0))
        layer.deviation.copy_(values.std(0, correction=0).clamp(min=0.01))

    standardised, labels = backbone.cosine(cosines)[:, 0], torch.from_numpy(sample.labels).to(cosines)
    if sample.task.kind == "scores":
        slopes = (standardised * (labels - model.config.score_mean) / model.config.score_scale).mean()[None]
        shifts = torch.zeros_like(slopes)
    else:
        slopes, shifts = discriminant(standardised, labels.long(), len(sample.task.names))
        if sample.task.kind == "ranking":
            slopes, shifts = slopes[1:] - slopes[0], shifts[1:] - shifts[0]
    output.weight.zero_()[:, -1] = slopes
    output.bias.copy_(shifts)


def discriminant(values: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each class's slope and shift, if its values are normal around its mean. Any class may be missing."""
    members = torch.nn.functional.one_hot(labels, classes).to(values)
    counts = members.sum(0) + 1
    means = values @ members / counts
    variance = (values - members @ means).square().mean().clamp(min=0.1)
    return means / variance, (counts / counts.sum()).log() - means.square() / variance / 2
