"""What labels mean, their order, and matching them to a model's."""

import pytest
from helpers import task_of
from hypothesis import given, settings
from hypothesis import strategies as st

from bimpm_hf import load_pairs
from bimpm_hf.errors import InputError
from bimpm_hf.label_names import match_labels
from bimpm_hf.pairs.labels import MAX_CLASSES


def load(written, **options):
    rows = [{"s1": f"first {n}", "s2": f"second {n}", "label": label} for n, label in enumerate(written)]
    return load_pairs(rows, **options)["train"]


def classes(written, **options):
    data = load(written, **options)
    return data.features["label"].names, data["label"][:]


@pytest.mark.parametrize(
    "names",
    [
        "no yes",
        "false true",
        "-1 1",
        "1 2",
        "- +",
        "not_duplicate duplicate",
        "not_entailment entailment",
        "neutral entails",
        "irrelevant relevant",
        "different same",
        "non-paraphrase paraphrase",
        "mismatch match",
        "unhelpful helpful",
    ],
)
def test_positive_is_index_one(names):
    negative, positive = names.split()
    assert classes([positive, negative]) == ([negative, positive], [1, 0])
    assert classes([positive, negative], positive=negative) == ([positive, negative], [0, 1])


spellings = st.sampled_from(
    [(label, 1) for label in ("Yes", "yes ", "TRUE", True, 1, 1.0, "1,0", "+1", "１")]
    + [(label, 0) for label in (" No", "false", False, 0, "0.0", "-0")]
)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(spellings, max_size=8), st.randoms(use_true_random=False))
def test_neither_spelling_nor_row_order_matters(rows, random):
    rows += [("yes", 1), ("0", 0)]
    names, _ = classes([written for written, _ in rows])
    random.shuffle(rows)
    assert classes([written for written, _ in rows]) == (names, [meant for _, meant in rows])


def test_order_of_many_classes():
    assert classes([10, "2", 1.0]) == (["1", "2", "10"], [2, 1, 0])
    assert classes(["Partly so", "none", "FULL", "partly_so", "partly so"]) == (
        ["full", "none", "partly so"],
        [2, 1, 0, 2, 2],
    )


@pytest.mark.parametrize(
    ("written", "options", "scores"),
    [
        (["0,5", "4", "1e-1", -1, "n/a"], {}, [0.5, 4, 0.1]),
        ([-1.0, -0.5, 1.0], {}, [-1, -0.5, 1]),
        (range(0, 100, 5), {}, list(range(0, 100, 5))),
        (["yes", "no"], {"task": "scores"}, [1, 0]),
    ],
)
def test_scores(written, options, scores):
    data = load(written, **options)
    assert (task_of(data), data["label"][:]) == ("scores", scores)


def test_unlabelled_rows_are_dropped_and_counted(caplog):
    assert load([0, -1, "-", 1, "", None, float("nan")])["text"][:] == ["first 0", "first 3"]
    assert "dropped 5 of 7 rows" in caplog.text
    assert classes([-1, 0, 1, "skip"], unlabelled="skip") == (["-1", "0", "1"], [0, 1, 2])
    assert load([-1, -1]).shape == (2, 2)


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        ([0, 1, "maybe"], {}, "row 3: expected a number as the label, found 'maybe'"),
        (["same", "different", 3], {}, "row 3: expected a name"),
        ([0, 1, [0, 1]], {"columns": "s1,s2,label"}, "row 3: expected one text or label"),
        (["same", "different"], {"task": "scores"}, "row 1: expected a number"),
        ([0, 1, 2], {"task": "ranking"}, "two label values"),
        ([0, 1], {"positive": "2"}, "`positive=`"),
        ([0, 1], {"task": "regression"}, "`task=` must be"),
        ([f"class {n}" for n in range(MAX_CLASSES + 1)], {}, "at most 1,000 classes"),
    ],
)
def test_bad_labels(written, options, message):
    with pytest.raises(InputError, match=message):
        load(written, **options)


def test_labels_follow_a_model():
    known = ["ENTAILMENT", "Neutral", "contradiction"]
    assert classes(["contradiction", "entailment ", "-"], labels=known) == (known, [2, 0])
    assert classes(["TRUE"], labels=["no", "yes"]) == (["no", "yes"], [1])
    assert classes([1, -1], labels=["-1", "0", "1"]) == (["-1", "0", "1"], [2, 0])
    assert classes([0, 1], labels=["far", "near"], positive=0) == (["far", "near"], [1, 0])


@pytest.mark.parametrize(
    ("names", "known", "indices"),
    [
        ("1.0 0", "no yes", [1, 0]),
        ("yes no", "1 0", [0, 1]),
        ("2 0", "LABEL_0 LABEL_1 LABEL_2", [2, 0]),
        ("LABEL_1 LABEL_0", "false true", [1, 0]),
        ("-1 1", "0 1", [0, 1]),
        ("0 1", "not_duplicate duplicate", [0, 1]),
        ("same different", "0 1", [1, 0]),
        ("Not-Entailment", "not_entailment entailment", [0]),
    ],
)
def test_match_labels(names, known, indices):
    assert match_labels(names.split(), known.split()) == indices


@pytest.mark.parametrize(
    ("names", "known", "message"),
    [
        ("0 1 2", "contradiction entailment neutral", "ambiguous"),
        ("0 1", "not_entailment entailment", "ambiguous"),
        ("yes maybe", "no yes", "knows the labels 'no', 'yes', but not 'maybe'"),
        ("1 2", "0 1", "but not '2'"),
        ("relevant irrelevant", "different same", "but not 'relevant', 'irrelevant'"),
    ],
)
def test_labels_that_do_not_match(names, known, message):
    with pytest.raises(InputError, match=message):
        match_labels(names.split(), known.split())
