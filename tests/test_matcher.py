import pickle
import shutil
import sys

import numpy as np
import pandas
import pytest
import torch
from datasets import Dataset
from helpers import PAIRS, ROWS, load, logits_of, random_model, save
from numpy.testing import assert_allclose

from bimpm_hf import InputError, Matcher
from bimpm_hf.runtime import scoring
from bimpm_hf.runtime.workers import thread_count

CANDIDATES = [row[1] for row in ROWS[:60]]


@pytest.mark.parametrize("chunk", [100, scoring.CHUNK_CHARACTERS])
def test_predict_gives_the_models_probabilities_in_order(trained, monkeypatch, chunk):
    monkeypatch.setattr(scoring, "CHUNK_CHARACTERS", chunk)
    pairs = [row[:2] for row in ROWS] + PAIRS
    matcher = Matcher(trained)
    assert matcher.labels == ["not_duplicate", "duplicate"]
    assert_allclose(matcher.predict(iter(pairs)), logits_of(*load(trained), pairs).softmax(1), atol=1e-5)


def test_no_pairs_give_no_rows(trained, ranker):
    assert Matcher(trained).predict([]).shape == (0, 2)
    assert Matcher(ranker).predict([]).shape == (0,)
    assert Matcher(ranker).rank("anything", []) == []


@pytest.mark.parametrize("pairs", [("ab", "cd"), [("a", None)], [("a", "b", "c")], "ab", [("a\ud800", "b")]])
def test_what_is_no_list_of_pairs_is_refused(trained, pairs):
    with pytest.raises(InputError, match=r"pairs of strings|surrogate"):
        Matcher(trained).predict(pairs)


def test_rank_equals_predict_as_queries_and_candidates_change(trained):
    matcher, candidates = Matcher(trained), list(CANDIDATES)
    for query in ("where is my order?", "", "zzyzx"):
        for _ in range(2):
            scores = matcher.predict([(query, candidate) for candidate in candidates])[:, 1]
            ranked = matcher.rank(query, candidates)
            assert sorted(row["corpus_id"] for row in ranked) == list(range(len(candidates)))
            assert_allclose([row["score"] for row in ranked], np.sort(scores)[::-1], atol=1e-5)
            assert_allclose([scores[row["corpus_id"]] for row in ranked], np.sort(scores)[::-1], atol=1e-5)
        candidates[0] += " in the shop"
    assert matcher.rank("zzyzx", candidates, top_k=2) == matcher.rank("zzyzx", candidates)[:2]


def test_rank_encodes_each_distinct_sentence_once(ranker):
    matcher, sentences = Matcher(ranker), []
    context = matcher.scorer.engine.model.backbone.context
    context.register_forward_pre_hook(lambda _, inputs: sentences.append(len(inputs[0].spans.lengths)))
    for query in ("one", "two", "three"):
        matcher.rank(query, CANDIDATES)
    assert sum(sentences) == len(set(CANDIDATES)) + 3


def test_rank_needs_a_label_among_three_classes(tmp_path):
    matcher = Matcher(save(*random_model(id2label={0: "a", 1: "b", 2: "c"}), tmp_path))
    with pytest.raises(InputError, match="a, b, c"):
        matcher.rank("my", ["order"])
    assert matcher.rank("my", ["order"], label="B")[0]["score"] == pytest.approx(
        matcher.predict([("my", "order")])[0, 1]
    )


def test_long_sentences_are_cut_and_counted(tmp_path, caplog):
    matcher = Matcher(save(*random_model(max_sentence_length=3), tmp_path))
    scores = matcher.predict([("where is my order", "my " * 100_000), ("where is my", "my my my")])
    assert_allclose(scores[0], scores[1], atol=1e-6)
    assert "Cut 2 sentences to their first 3 words" in caplog.text


def test_saving_over_the_folder_leaves_a_loaded_matcher_alone(tmp_path):
    matcher = Matcher(save(*random_model(), tmp_path / "model"))
    before = matcher.predict(PAIRS)
    shutil.copytree(save(*random_model(seed=1), tmp_path / "other"), tmp_path / "model", dirs_exist_ok=True)
    assert_allclose(matcher.predict(PAIRS), before)


@pytest.mark.parametrize("kind", [dict, pandas.DataFrame, lambda table: set(table["text"])])
def test_rank_refuses_what_would_give_names_or_no_order(ranker, kind):
    with pytest.raises(InputError, match=r"list of candidates|pairs of strings"):
        Matcher(ranker).rank("my order", kind({"text": CANDIDATES}))


def test_rank_takes_the_rows_of_a_data_set(ranker):
    matcher, rows = Matcher(ranker), Dataset.from_dict({"id": range(60), "text": CANDIDATES})
    assert matcher.rank("my order", rows) == matcher.rank("my order", CANDIDATES)


def test_a_new_model_at_the_same_path_is_never_taken_for_the_old(tmp_path):
    Dataset.from_list([{"a": a, "b": b} for a, b in PAIRS]).save_to_disk(tmp_path / "data")
    data = Dataset.load_from_disk(tmp_path / "data")  # on disk, so `map` caches its results

    def mapped(matcher):
        return data.map(
            lambda rows: {"p": matcher.predict(zip(rows["a"], rows["b"], strict=True))}, batched=True
        )

    old = Matcher(save(*random_model(), tmp_path / "model"))
    pickled, before = pickle.dumps(old), mapped(old)["p"]
    new = Matcher(save(*random_model(seed=1), tmp_path / "model"))
    assert_allclose(mapped(new)["p"], new.predict(PAIRS), atol=1e-6)
    assert_allclose(before, old.predict(PAIRS), atol=1e-6)
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(pickled)
    with pytest.raises(InputError, match="has changed"):
        pickle.dumps(old)


def test_an_export_takes_its_threads_from_torch_or_else_the_environment(monkeypatch):
    assert thread_count() == torch.get_num_threads() == 1
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert thread_count() == 3


def test_a_matcher_travels_to_worker_processes(ranker):
    matcher = Matcher(ranker)
    expected = matcher.predict(PAIRS)
    assert_allclose(pickle.loads(pickle.dumps(matcher)).predict(PAIRS), expected)
    data = Dataset.from_list([{"a": a, "b": b} for a, b in PAIRS])
    scored = data.map(
        lambda rows: {"score": matcher.predict(zip(rows["a"], rows["b"], strict=True))},
        batched=True,
        num_proc=2,
    )
    assert_allclose(scored["score"], expected, atol=1e-5)
