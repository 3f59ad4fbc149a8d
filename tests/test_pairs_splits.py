"""Which split is scored, and labels in a model's terms."""

import pytest

from bimpm_hf.errors import InputError
from bimpm_hf.pairs.layouts import read_scored_split
from bimpm_hf.pairs.splits import read_splits
from bimpm_hf.pairs.streaming import open_pairs
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.task import Task

RANKER = Task("ranking", ("not far", "far"))
SCORER = Task("scores")


def rows(labels, name="first"):
    return [{"s1": f"{name} {n}", "s2": f"second {n}", "label": label} for n, label in enumerate(labels)]


def splits(**labels):
    from datasets import Dataset

    return {name: Dataset.from_list(rows(each, name)) for name, each in labels.items()}


@pytest.mark.parametrize(
    ("known", "written", "task", "labels"),
    [
        (Task("classes", ("B", "a", "c")), ["c", "b"], Task("classes", ("B", "a", "c")), [2, 0]),
        (RANKER, ["near", "Far"], Task("classes", RANKER.names), [0, 1]),
        (RANKER, ["far", "far"], Task("classes", RANKER.names), [1, 1]),
        (RANKER, ["not_far"], Task("classes", RANKER.names), [0]),
        (RANKER, ["yes", "no"], Task("classes", RANKER.names), [1, 0]),
        (SCORER, [0, 5, 3], SCORER, [0, 5, 3]),
        (SCORER, [4, 4], SCORER, [4, 4]),
        (SCORER, [1, 0], Task("classes", ("0", "1")), [1, 0]),
        (SCORER, ["same", "different"], Task("classes", ("different", "same")), [1, 0]),
    ],
)
def test_labels_come_in_the_terms_of_a_model(known, written, task, labels):
    pairs = read_scored_split(rows(written), ReadOptions(), known)
    assert (pairs.task, pairs.labels.tolist()) == (task, labels)


@pytest.mark.parametrize(
    ("known", "written", "message"),
    [
        (RANKER, [0.5, 1.5], "probability of 'far', but the labels are scores"),
        (RANKER, [0, 1, 2], "but the labels are '0', '1', '2'"),
        (RANKER, ["blue"], "but the labels are 'blue'"),
        (SCORER, ["red", "green", "blue"], "gives a score"),
        (Task("classes", ("no", "yes")), ["T", "F", "N"], "knows the labels"),
    ],
)
def test_labels_that_cannot_fit_a_model(known, written, message):
    with pytest.raises(InputError, match=message):
        read_scored_split(rows(written), ReadOptions(), known)


def test_a_training_split_is_never_scored_beside_another():
    source = splits(train_r1=[0, 1], dev_r1=[0, 1], test_r1=[-1, -1])
    pairs = read_scored_split(source, ReadOptions())
    assert (
        pairs.select([1]).origin
        == "split dev_r1 of the data: texts 's1' and 's2', label 'label', task classes"
    )
    with open_pairs(source, ReadOptions()) as stream:
        assert next(iter(stream))[0] == "test_r1 0"
    with pytest.raises(InputError, match="`split='train_r1'`"):
        read_scored_split(splits(train_r1=[0, 1], test=[-1, -1]), ReadOptions())
    with pytest.raises(InputError, match="`split='validation_matched'`"):
        read_scored_split(splits(train=[0], validation_matched=[0], validation_mismatched=[1]), ReadOptions())


def test_guessed_groups_say_so():
    blocked = [{"s1": f"item {n // 4}", "s2": f"offer {n}", "label": int(n == 0)} for n in range(12)]
    numbered = [row | {"qid": row["s1"][-1]} for row in blocked]
    assert read_splits(blocked, ReadOptions())["train"].groups_guessed
    assert not read_splits(blocked, ReadOptions(task="ranking"))["train"].groups_guessed
    assert not read_splits(numbered, ReadOptions())["train"].groups_guessed


def test_rows_with_an_empty_text_are_left_out_and_counted(caplog):
    pairs = read_splits([("a b", "c d", 0), (" ", "e f", 0), ("g h", "i j", 1)], ReadOptions())["train"]
    assert pairs.without_empty_texts().labels.tolist() == [0, 1]
    assert "1 of 3 rows" in caplog.text
