"""Training on a pretrained encoder."""

import json
import logging
import re
import shutil

import numpy as np
import pytest
import torch
from encoders import save_encoder
from helpers import MEMORISED, PAIRS, PAIRS_FILE, ROWS, TINY, load, logits_of
from huggingface_hub import ModelCard
from numpy.testing import assert_allclose
from safetensors.torch import load_file
from scipy.stats import pearsonr
from sentence_transformers import SentenceTransformer
from sklearn.metrics import roc_auc_score
from transformers import BertModel, GPT2Config, T5Config

from bimpm_hf import InputError, Matcher, evaluate, load_pairs, new_model, train
from bimpm_hf.training import presets, run
from bimpm_hf.training.card import model_card
from bimpm_hf.training.encoders import kept_states
from bimpm_hf.training.trainer import Epochs

QUICK = {"epochs": 2, "config": TINY}
DUPLICATES = [label == "duplicate" for *_, label in ROWS]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_encoder(
        tmp_path_factory.mktemp("private-name") / "encoder", hidden_size=32, initializer_range=0.02
    )


@pytest.fixture(scope="module")
def on_encoder(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("on-encoder") / "model"
    config = TINY | {"dropout": 0, "state_dropout": 0}
    return folder, train(MEMORISED, folder, encoder=encoder, epochs=14, learning_rate=0.01, config=config)


@pytest.fixture(scope="module")
def cosines(encoder):
    model = SentenceTransformer(str(encoder))
    first, second = (model.encode([row[side] for row in ROWS], normalize_embeddings=True) for side in (0, 1))
    return (first * second).sum(axis=1)


@pytest.fixture
def sentences_read(monkeypatch):
    read, forward = [], BertModel.forward

    def counting(self, input_ids, attention_mask, **options):
        read.extend(
            tuple(ids[mask == 1].tolist()) for ids, mask in zip(input_ids, attention_mask, strict=True)
        )
        return forward(self, input_ids, attention_mask, **options)

    monkeypatch.setattr(BertModel, "forward", counting)
    return read


def encoder_weights(folder):
    weights = load_file(folder / "model.safetensors")
    return {
        name.partition("transformer.")[2]: each for name, each in weights.items() if "transformer." in name
    }


def test_it_learns_and_reports_the_saved_models_results(on_encoder, cosines):
    folder, metrics = on_encoder
    assert metrics["roc_auc"] > max(roc_auc_score(DUPLICATES, cosines) + 0.15, 0.8)
    measured = evaluate(folder, PAIRS_FILE)
    assert metrics == pytest.approx({name: measured[name] for name in metrics}, abs=1e-4)


def test_the_checkpoint_is_whole_and_names_no_local_path(on_encoder, encoder):
    folder, original = on_encoder[0], load_file(encoder / "model.safetensors")
    assert encoder_weights(folder).keys() == {name for name in original if "pooler" not in name}
    assert all(torch.equal(original[name], weight) for name, weight in encoder_weights(folder).items())
    assert json.loads((folder / "config.json").read_bytes())["sources"] == ["encoder: a local model"]
    assert not [path for path in folder.iterdir() if b"private-name" in path.read_bytes()]
    assert ModelCard.load(folder / "README.md").data.base_model is None


def test_the_card_has_a_hub_encoder_as_its_base_model(on_encoder):
    config = load(on_encoder[0], sources=["encoder: someone/encoder"])[0].config
    assert ModelCard(model_card(config, on_encoder[1], {}, "name", None)).data.base_model == "someone/encoder"


@pytest.mark.parametrize("task", ["classes", "ranking", "scores"])
def test_a_new_model_answers_by_the_cosine(encoder, cosines, task):
    rows = [
        {"a": a, "b": b, "label": float(c) if task == "scores" else int(c > np.median(cosines))}
        for (a, b, _), c in zip(ROWS, cosines, strict=True)
    ]
    model, tokenizer = new_model(load_pairs(rows, task=task), encoder=encoder)
    logits = logits_of(model.eval(), tokenizer, [row[:2] for row in ROWS])
    scores = logits[:, 1] - logits[:, 0] if task == "classes" else logits[:, 0]
    assert pearsonr(scores, cosines).statistic > 0.9999
    if task == "scores":
        assert_allclose(scores, cosines, atol=1e-3)
    else:
        assert np.mean((scores > 0).numpy() == (cosines > np.median(cosines))) > 0.8


def test_a_run_reads_each_sentence_once_and_shows_the_cosine(
    encoder, cosines, sentences_read, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "bimpm_hf")
    metrics = train(MEMORISED, tmp_path / "model", encoder=encoder, symmetric=True, **QUICK)
    assert len(sentences_read) == len(set(sentences_read)) > 100
    own, plain = re.search(r"plain cosine.*roc_auc (\S+) \((\S+)\)", caplog.text).groups()
    assert [float(own), float(plain)] == pytest.approx(
        [metrics["roc_auc"], roc_auc_score(DUPLICATES, cosines)], abs=2e-4
    )
    matcher = Matcher(tmp_path / "model")
    assert_allclose(matcher.logits(PAIRS), matcher.logits([pair[::-1] for pair in PAIRS]), atol=1e-4)


def test_states_on_disk_and_an_interruption_change_nothing(encoder, sentences_read, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_states, "STEP", 16)
    train(PAIRS_FILE, tmp_path / "whole", encoder=encoder, **QUICK)
    monkeypatch.setattr(kept_states, "MEMORY_BUDGET", 1000)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Epochs, "on_save", interrupt)
        train(PAIRS_FILE, tmp_path / "cut", encoder=encoder, **QUICK)
    (checkpoint,) = (tmp_path / "cut").glob("checkpoints/checkpoint-*")
    assert not encoder_weights(checkpoint)
    largest = max((tmp_path / "cut").glob("checkpoints/states-*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-7])

    sentences_read.clear()
    train(PAIRS_FILE, tmp_path / "cut", encoder=encoder, resume=True, **QUICK)
    assert 0 < len(sentences_read) <= 16
    assert np.array_equal(Matcher(tmp_path / "cut").logits(PAIRS), Matcher(tmp_path / "whole").logits(PAIRS))
    assert not (tmp_path / "cut" / "checkpoints").exists()


def test_states_that_the_disk_cannot_hold_are_refused_first(encoder, sentences_read, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_states, "MEMORY_BUDGET", 1000)
    usage = shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="larger disk"):
        train(PAIRS_FILE, tmp_path / "model", encoder=encoder, **QUICK)
    assert not sentences_read


def test_an_unfrozen_encoder_learns_slowly(encoder, tmp_path):
    train(MEMORISED, tmp_path / "model", encoder=encoder, epochs=1, config=TINY | {"freeze_encoder": False})
    original = load_file(encoder / "model.safetensors")
    moved = max(
        (each - original[name]).abs().max() for name, each in encoder_weights(tmp_path / "model").items()
    )
    assert 0 < moved < 10 * 2e-5  # ten steps of Adam


def test_going_on_to_other_labels_keeps_the_encoder(on_encoder, tmp_path):
    rows = [{"a": a, "b": b, "label": ("x", "y", "z")[len(a) % 3]} for a, b, _ in ROWS]
    train(rows, tmp_path / "model", from_model=on_encoder[0], epochs=1, config={"dropout": 0.3})
    assert Matcher(tmp_path / "model").labels == ["x", "y", "z"]
    torch.testing.assert_close(
        encoder_weights(tmp_path / "model"), encoder_weights(on_encoder[0]), rtol=0, atol=0
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_large_data_trains_a_frozen_encoders_model_with_muon(encoder, frozen, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "LARGE_DATA", 100)
    monkeypatch.setattr(presets, "TINY_DATA", 50)
    train(MEMORISED, tmp_path, encoder=encoder, epochs=1, config=TINY | {"freeze_encoder": frozen})
    assert ("Muon" in (tmp_path / "README.md").read_text()) == frozen
    assert (Matcher(tmp_path).config.state_dropout == 0.1) == frozen


def test_it_teaches_a_word_model(on_encoder, vectors, tmp_path):
    pairs = [row[:2] for row in ROWS]
    config = TINY | {"dropout": 0, "typo_rate": 0}
    options = {"vectors": vectors, "epochs": 24, "learning_rate": 0.01, "config": config}
    train([{"a": a, "b": b} for a, b in pairs], tmp_path / "student", teacher=on_encoder[0], **options)
    student, teacher = (
        Matcher(folder).predict(pairs)[:, 1] for folder in (tmp_path / "student", on_encoder[0])
    )
    assert pearsonr(student, teacher).statistic > 0.7


def test_a_wrong_encoder_or_option_is_refused_before_the_data_is_read(encoder, on_encoder, tmp_path):
    GPT2Config().save_pretrained(tmp_path / "gpt2")
    T5Config().save_pretrained(tmp_path / "t5")
    save_encoder(tmp_path / "causal", is_decoder=True)
    for name, lacking in (("pickled", "model.safetensors"), ("untokenized", "tokenizer*")):
        shutil.copytree(encoder, tmp_path / name, ignore=shutil.ignore_patterns(lacking))
    cases = [
        *(({"encoder": tmp_path / name}, "is a decoder") for name in ("gpt2", "t5", "causal")),
        ({"encoder": tmp_path / "missing"}, "There is no encoder"),
        ({"encoder": tmp_path}, "no config.json"),
        ({"encoder": tmp_path / "pickled"}, "no model.safetensors"),
        ({"encoder": tmp_path / "untokenized"}, "tokenizer"),
        ({"encoder": on_encoder[0]}, "`from_model=`"),
        ({"encoder": encoder, "vectors": "glove.txt"}, "`vectors=`"),
        ({"encoder": encoder, "from_model": "starter"}, "`from_model=`"),
        ({"encoder": encoder, "model": "esim"}, "`model=`"),
        ({"encoder": encoder, "max_length": 63}, "at most 62 pieces"),
        ({"encoder": encoder, "config": {"char_size": 3}}, "no value named char_size"),
        ({"from_model": on_encoder[0], "config": {"word_noise": 1}}, "word_noise cannot change"),
    ]
    for options, message in cases:
        with pytest.raises(InputError, match=message) as refusal:
            train(tmp_path / "no data.csv", tmp_path / "model", **options)
        assert "\n" not in str(refusal.value)
