import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from helpers import PAIRS, PAIRS_FILE, ROOT, ROWS, load, run_python
from numpy.testing import assert_allclose

import bimpm_hf
from bimpm_hf import STARTER, Matcher, evaluate
from bimpm_hf.starter import EARLIER, is_starter


@pytest.fixture(scope="module")
def starter():
    return Matcher("starter")


def test_it_is_small_symmetric_and_loads_in_float32(starter):
    assert sum(path.stat().st_size for path in Path(STARTER).iterdir()) <= 12_000_000
    assert load(STARTER)[0].dtype == load(STARTER, dtype="auto")[0].dtype == torch.float32
    assert_allclose(starter.predict(PAIRS), starter.predict([pair[::-1] for pair in PAIRS]), atol=1e-5)


def test_without_a_cache_to_write_to_it_still_names_a_model(tmp_path):
    (tmp_path / "file").touch()
    program = "import bimpm_hf; print(bimpm_hf.STARTER)"
    folder = run_python("-c", program, env=os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "file")}).stdout
    assert Matcher(folder.strip()).labels == ["not_duplicate", "duplicate"]


def test_processes_that_start_together_all_get_the_whole_folder(tmp_path):
    program = "import bimpm_hf, os; print(*sorted(os.listdir(bimpm_hf.STARTER)))"
    env = os.environ | {"HF_ASSETS_CACHE": str(tmp_path)}
    with ThreadPoolExecutor(4) as pool:
        listings = set(pool.map(lambda _: run_python("-c", program, env=env).stdout, range(4)))
    assert [listing.split() for listing in listings] == [
        sorted(path.name for path in Path(STARTER).iterdir())
    ]


def test_it_is_a_whole_hub_folder(starter, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    program = f"""
import sys; sys.modules["bimpm_hf"] = None
from transformers import pipeline
classify = pipeline("text-classification", {STARTER!r}, trust_remote_code=True)
print(classify({{"text": "Why is the sky blue?", "text_pair": "What makes the sky blue?"}})["score"])"""
    expected = starter.predict([("Why is the sky blue?", "What makes the sky blue?")]).max()
    assert json.loads(run_python("-c", program).stdout) == pytest.approx(expected, abs=1e-5)


def test_it_judges_everyday_pairs_that_it_was_not_trained_on(starter):
    rows = pandas.read_csv(ROOT / "benchmarks" / "everyday_test.csv")
    said = np.take(starter.labels, starter.predict(zip(rows.text, rows.text_pair, strict=True)).argmax(1))
    assert np.mean(said == rows.label) > 0.8


@pytest.mark.parametrize(
    "typed",
    [
        lambda text: text.upper().rstrip("?") + "!!!",
        lambda text: text.replace(word := max(text.split(), key=len), word[:2] + word[3:]),
        lambda text: text.replace(word := max(text.split(), key=len), word[0] + word[2:0:-1] + word[3:]),
    ],
)
def test_a_text_is_its_own_duplicate_however_it_is_typed(starter, typed):
    texts = {row[0] for row in ROWS}
    assert starter.predict((text, typed(text)) for text in texts).argmax(1).mean() > 0.93


def test_it_counts_the_texts_that_it_cannot_read_among_many_that_it_can(starter, caplog):
    english = [*(row[:2] for row in ROWS), ("Order 10441 10442 10443", "my pasword dosnt work any more")]
    starter.predict(english)
    assert not caplog.text
    french = ("Je veux annuler ma commande", "Je ne veux pas annuler ma commande")
    for _ in range(2):
        starter.predict([*english, ("你多大了", "你几岁"), french])
    assert caplog.text.count("does not cover 4 of 606 texts") == 2


def test_a_model_trained_from_it_names_it_and_its_terms(tmp_path):
    bimpm_hf.train(PAIRS_FILE, tmp_path, from_model=STARTER, epochs=1)
    card = (tmp_path / "README.md").read_text()
    assert "weights: the bimpm-hf starter" in card
    assert "no commercial use" in card


def test_its_terms_follow_a_copy_of_an_earlier_starter(trained, tmp_path, monkeypatch):
    weights = (trained / "model.safetensors").read_bytes()
    monkeypatch.setitem(EARLIER, len(weights), "another model's")
    assert not is_starter(trained)
    monkeypatch.setitem(EARLIER, len(weights), hashlib.sha256(weights).hexdigest())
    bimpm_hf.train(PAIRS_FILE, tmp_path, from_model=trained, epochs=1)
    assert "no commercial use" in (tmp_path / "README.md").read_text()


def test_removing_the_top_words_moves_the_score_more_than_removing_random_ones(starter):
    random, moves = np.random.default_rng(0), []
    for pair in (row[:2] for row in ROWS[:60]):
        result = starter.explain(*pair)
        places = [(side, index) for side in (0, 1) for index in range(len(result.words[side]))]
        effects = np.concatenate(result.effects) * np.sign(result.score - 0.5)
        removals = [
            [places[i] for i in order[:2]]
            for order in (np.argsort(-effects), random.permutation(len(places)))
        ]
        pairs = [
            [
                " ".join(word for i, word in enumerate(result.words[side]) if (side, i) not in gone)
                for side in (0, 1)
            ]
            for gone in removals
        ]
        moves.append(np.abs(starter.predict(pairs)[:, 1] - result.score))
    top, chance = np.mean(moves, axis=0)
    assert top > 1.5 * chance


def test_its_accuracy_on_quora_is_the_documented_one(starter, shared_data):
    metrics = evaluate(starter, shared_data / "quora")
    assert metrics["accuracy"] == pytest.approx(0.8867, abs=0.001)
