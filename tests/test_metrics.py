import gzip
import json
from itertools import permutations
from statistics import correlation, mean

import evaluate
import numpy as np
import pytest
from datasets import Dataset
from scipy.stats import spearmanr
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, EvalPrediction

from bimpm_hf import InputError, compute_metrics
from bimpm_hf.training import evaluate_modules as modules

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def measure(logits, labels, groups=None):
    labels = np.array(labels)
    return compute_metrics(EvalPrediction(np.array(logits), labels if groups is None else (labels, groups)))


def column(values):
    return np.array(values, dtype=float)[:, None]


def ranking_by_brute_force(scores, labels):
    """One question's average precision and reciprocal rank, as means over every valid ordering."""
    results = []
    for order in permutations(range(len(scores))):
        if [scores[i] for i in order] == sorted(scores, reverse=True):
            ranks = [rank for rank, i in enumerate(order, 1) if labels[i]]
            results.append((mean(hits / rank for hits, rank in enumerate(ranks, 1)), 1 / ranks[0]))
    return np.mean(results, axis=0)


@pytest.mark.parametrize("seed", range(30))
def test_ranking_is_the_mean_over_all_orderings_of_ties(seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat([7, 3, 100, -1], random.integers(1, 7, 4)))
    scores, labels = random.integers(0, 1 + seed % 4, len(groups)), random.integers(0, 2, len(groups))
    labels[0] = 1
    expected = [
        ranking_by_brute_force(scores[groups == group].tolist(), labels[groups == group])
        for group in set(groups[labels == 1])
    ]
    got = measure(column(scores), labels, groups)
    assert [got["map"], got["mrr"]] == pytest.approx(np.mean(expected, axis=0))
    assert got["questions"] == len(expected)


def test_a_huge_tie_has_its_closed_form():
    labels = np.arange(50_000) == 0
    got = measure(np.zeros((50_000, 1)), labels, np.zeros(50_000))
    assert got["map"] == pytest.approx(mean(1 / rank for rank in range(1, 50_001)))
    assert got["mrr"] == pytest.approx(got["map"])


def test_a_constant_scorer_gains_nothing_from_wikiqa_s_order(shared_data):
    with gzip.open(shared_data / "wikiqa" / "test.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    labels, groups = [row["label"] for row in rows], [row["question_id"] for row in rows]
    constant = measure(np.zeros((len(rows), 1)), labels, groups)
    by_position = measure(-column(range(len(rows))), labels, groups)
    assert constant["questions"] == 243
    assert constant["map"] < 0.45 < 0.6 < by_position["map"]


def test_two_classes_from_one_output_or_two():
    scores, labels = column([3, 2, 1, -1, -2]), [1, 0, 1, 1, 0]
    expected = {
        "accuracy": 3 / 5,
        "f1": 2 / 3,
        "roc_auc": 4 / 6,
        "average_precision": (1 + 2 / 3 + 3 / 4) / 3,
    }
    offset = column([-9, 5, 0, 7, 1])
    assert measure(scores, labels) == pytest.approx(expected)
    assert measure(np.hstack([offset, offset + scores]), labels) == pytest.approx(expected)


def test_three_classes_get_macro_f1():
    got = measure(np.eye(3)[[0, 0, 1, 2]], [0, 1, 1, 1])
    assert got == pytest.approx({"accuracy": 1 / 2, "f1": (2 / 3 + 1 / 2 + 0) / 3})


def test_multi_hot_labels_get_exact_match_and_micro_f1():
    got = measure([[1, -1, 1], [1, 1, -1]], [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]])
    assert got == pytest.approx({"accuracy": 1 / 2, "f1": 3 / 4})


@pytest.mark.parametrize("seed", range(5))
def test_scores(seed):
    scores, labels = np.random.default_rng(seed).normal(size=(2, 40)).round(1)
    assert measure(column(scores), labels) == pytest.approx(
        {
            "pearson": correlation(scores, labels),
            "spearman": spearmanr(scores, labels).statistic,
            "mse": mean((scores - labels) ** 2),
        }
    )


@pytest.mark.parametrize(
    ("scores", "labels", "groups", "expected"),
    [
        ([1, 1], [1.0, 3.0], None, {"pearson": 0, "spearman": 0, "mse": 2}),
        ([1, 3], [3.0, 3.0], None, {"mse": 2}),
        ([1, 2], [1, 1], None, {"accuracy": 1, "f1": 1}),
        ([-1, -2], [0, 0], ["q", "q"], {"accuracy": 1, "questions": 0}),
        ([], [], None, {}),
    ],
)
def test_undefined_metrics_are_left_out(scores, labels, groups, expected):
    assert measure(column(scores), labels, groups) == expected


@pytest.mark.parametrize(
    ("logits", "labels", "message"),
    [([[np.nan]], [1], "NaN"), ([[1]], [0, 1], "label for each"), ([[0, 1]], [-1], "from 0 to 1")],
)
def test_bad_input(logits, labels, message):
    with pytest.raises(InputError, match=message):
        measure(logits, labels)


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_compute_metrics_takes_what_trainer_gives(dtype):
    logits, labels, groups = column([2, 1, -1]), np.array([0, 1, 0], dtype), np.array([4, 4, 5])
    assert compute_metrics(EvalPrediction(logits, labels))["accuracy"] == pytest.approx(2 / 3)
    assert compute_metrics(EvalPrediction((logits, np.ones((3, 8))), (labels, groups)))["mrr"] == 0.5


@pytest.mark.parametrize("groups", [[1, 1, 1, 2, 2], ["7", "7", "7", "b", "b"]])
def test_modules_for_scores_combine_and_add_batches(groups, tmp_path):
    kinds = [modules.Pearson, modules.Spearman, modules.RocAuc]
    kinds += [modules.MeanAveragePrecision, modules.MeanReciprocalRank]
    combined = evaluate.combine([kind(cache_dir=tmp_path) for kind in kinds])
    scores, labels = [0.9, 0.8, 0.7, 0.2, 0.1], [1, 0, 1, 0, 1]
    expected = {
        "pearson": correlation(scores, labels),
        "spearman": spearmanr(scores, labels).statistic,
        "roc_auc": 3 / 6,
        "map": (5 / 6 + 1 / 2) / 2,
        "mrr": 3 / 4,
    }
    assert combined.compute(scores, labels, groups=groups) == pytest.approx(expected)
    for part in slice(2), slice(2, None):
        combined.add_batch(scores[part], labels[part], groups=groups[part])
    assert combined.compute() == pytest.approx(expected)


def test_modules_for_classes(tmp_path):
    combined = evaluate.combine([modules.Accuracy(cache_dir=tmp_path), modules.F1(cache_dir=tmp_path)])
    assert combined.compute([0, 0, 1, 2], [0, 1, 1, 1]) == pytest.approx({"accuracy": 1 / 2, "f1": 7 / 18})
    assert combined.compute([0, 0, 1, 2], [0, 1, 1, 1], average="micro")["f1"] == 1 / 2
    with pytest.raises(InputError, match=r"got 0\.9"):
        combined.compute([0.9], [1])


def test_modules_serve_the_evaluator(tmp_path):
    sizes = {"hidden_size": 2, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    always_yes = BertForSequenceClassification(BertConfig(vocab_size=5, **sizes))
    always_yes.classifier.bias.data[1] = 100
    kinds = modules.Accuracy, modules.F1, modules.MeanReciprocalRank
    evaluator = evaluate.evaluator("text-classification")
    evaluator.METRIC_KWARGS = {"groups": [0, 0, 1, 1]}
    got = evaluator.compute(
        always_yes,
        Dataset.from_dict({"text": list("abcd"), "label": [1, 1, 1, 0]}),
        metric=evaluate.combine([kind(cache_dir=tmp_path) for kind in kinds]),
        tokenizer=BertTokenizer(),
        label_mapping=always_yes.config.label2id,
    )
    assert [got["accuracy"], got["f1"], got["mrr"]] == pytest.approx([3 / 4, 6 / 7, 7 / 8])
