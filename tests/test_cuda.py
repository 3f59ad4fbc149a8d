"""A GPU gives the CPU's results. These skip where there is none."""

import numpy as np
import pytest
import torch
from encoders import random_model_on, save_encoder
from helpers import MEMORISED, PAIRS, ROWS, SPELLING, TINY, encode, random_model, save
from numpy.testing import assert_allclose

from bimpm_hf import Index, Matcher, train
from bimpm_hf.architectures import ARCHITECTURES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

TF32 = 2e-2  # cuDNN's recurrent layers keep ten bits of a mantissa


@pytest.fixture(params=[*ARCHITECTURES, "spelling", "encoder"])
def built(request, tmp_path):
    if request.param == "encoder":
        return random_model_on(save_encoder(tmp_path / "encoder"))
    return random_model(**SPELLING) if request.param == "spelling" else random_model(request.param)


def test_logits_and_gradients_are_the_cpus(built):
    model, tokenizer = built
    inputs, found = encode(tokenizer, PAIRS[:30]), []
    for device in ("cpu", "cuda"):
        model.to(device).zero_grad()
        for layer in model.modules():  # cuDNN has a backward pass only in this mode
            layer.training = isinstance(layer, torch.nn.RNNBase)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = model(**inputs.to(device)).logits
            logits.square().mean().backward()
        found.append(
            [logits.detach().cpu(), *(w.grad.cpu().clone() for w in model.parameters() if w.grad is not None)]
        )
    torch.testing.assert_close(*found, atol=2e-3, rtol=2e-3)


def test_a_matcher_and_an_index_score_as_on_the_cpu(built, tmp_path):
    folder, texts = save(*built, tmp_path / "model"), [row[1] for row in ROWS[:15]]

    def scores(device):
        matcher = Matcher(folder, device)
        ranked = matcher.rank(ROWS[0][0], texts)
        found = Index(texts, matcher).search([ROWS[0][0]], threshold=-np.inf)[0]
        explained = matcher.explain(*PAIRS[0]).score
        return [*matcher.predict(PAIRS)[:, 1], *(hit["score"] for hit in ranked + found), explained]

    assert_allclose(scores("cuda"), scores("cpu"), atol=TF32)


@pytest.mark.parametrize("start", ["vectors", "encoder", "unfrozen", "starter"])
def test_training_learns_and_the_cpu_loads_the_result(start, vectors, tmp_path):
    on_encoder = {"encoder": save_encoder(tmp_path / "encoder", hidden_size=32, initializer_range=0.02)}
    no_dropout = TINY | {"dropout": 0, "state_dropout": 0}
    options = {
        "vectors": {"vectors": vectors, "config": TINY},
        "encoder": on_encoder | {"config": no_dropout},
        "unfrozen": on_encoder | {"config": no_dropout | {"freeze_encoder": False}},
        "starter": {"from_model": "starter"},
    }[start]
    metrics = train(MEMORISED, tmp_path / "model", epochs=14, learning_rate=0.01, device="cuda", **options)
    said = Matcher(tmp_path / "model", "cpu").predict([row[:2] for row in ROWS]).argmax(axis=1)
    assert metrics["roc_auc"] > 0.75
    assert np.mean(said == MEMORISED["train"]["label"][:]) == pytest.approx(metrics["accuracy"], abs=0.02)


@pytest.mark.parametrize("words", [16, 64, 512])
def test_matching_many_long_pairs_takes_under_two_gigabytes(words):
    sizes = {"hidden_size": 100, "num_perspectives": 20, "aggregation_size": 100}
    model, tokenizer = random_model(**sizes)
    inputs = encode(tokenizer, [("order " * words, "my " * words)] * (70_000 // words)).to("cuda")
    with torch.inference_mode():
        backbone = model.cuda().backbone
        compare_all, before = backbone.compare_all, []

        def measured(*arguments):
            torch.cuda.reset_peak_memory_stats()
            before.append(torch.cuda.memory_allocated())
            return compare_all(*arguments)

        backbone.compare_all = measured
        model(**inputs)
    assert torch.cuda.max_memory_allocated() - before[0] < 2 * 2**30
