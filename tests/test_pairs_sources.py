"""Folders, Hub data sets and objects in memory, and the report on them."""

import datasets
import numpy as np
import pandas
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from helpers import task_of

from bimpm_hf import load_pairs
from bimpm_hf.errors import InputError
from bimpm_hf.pairs.inspection import describe_pairs
from bimpm_hf.tables.options import ReadOptions

PAIRS = {"text": ["A cat sat", "NA", ""], "text_pair": ["A dog ran", "007", "It is dark"], "label": [1, 0, 1]}
ROWS = list(zip(*PAIRS.values(), strict=True))
RANKED = [(f"question {n // 4}", f"answer {n}", int(n % 4 == 0)) for n in range(12)]


@pytest.fixture
def glue_like():
    def split(labels):
        columns = {"sentence1": ["a b", "c d"], "sentence2": ["e f", "g h"], "label": labels, "idx": [0, 1]}
        return Dataset.from_dict(columns).cast_column(
            "label", ClassLabel(names=["entailment", "not_entailment"])
        )

    return DatasetDict(train=split([0, 1]), test=split([-1, -1]))


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        iter(ROWS),
        PAIRS,
        [dict(zip(PAIRS, row, strict=True)) for row in ROWS],
        pandas.DataFrame(PAIRS).replace("", None),
        pandas.DataFrame(ROWS),
        pandas.DataFrame(PAIRS).assign(embedding=list(np.eye(3))),
        Dataset.from_dict(PAIRS).select([2, 1, 0]).select([2, 1, 0]).with_format("numpy"),
        {"train": ROWS},
    ],
)
def test_objects(source):
    assert load_pairs(source)["train"].to_dict() == PAIRS


def test_splits_share_their_decisions(tmp_path):
    (tmp_path / "nli_train.csv").write_text("premise,hypothesis,label\na b,c d,Neutral\ne f,g h,entailment\n")
    (tmp_path / "dev.jsonl").write_text(
        '{"gold_label": "contradiction", "hypothesis": "k l", "premise": "i j"}\n'
    )
    for shard in range(2):
        (tmp_path / f"test-0{shard}-of-02.tsv").write_text(f"id\tpremise\thypothesis\n0\tm {shard}\to p\n")
    (tmp_path / "README.txt").write_text("Not data.")
    data = load_pairs(tmp_path)
    assert list(data) == ["train", "validation", "test"]
    assert data["train"].features["label"].names == ["contradiction", "entailment", "neutral"]
    assert data["validation"].features == data["train"].features
    assert data["validation"][0] == {"text": "i j", "text_pair": "k l", "label": 0}
    assert data["test"].to_dict() == {"text": ["m 0", "m 1"], "text_pair": ["o p", "o p"]}
    assert list(load_pairs(tmp_path, split="dev")) == ["validation"]
    assert load_pairs(tmp_path, split="test", columns="hypothesis,premise")["test"][0]["text"] == "o p"
    with pytest.raises(InputError, match=r"no split 'extra'.*'train'"):
        load_pairs(tmp_path, split="extra")
    (tmp_path / "nli_train.json").write_text("[]")
    with pytest.raises(InputError, match="several files for one split"):
        load_pairs(tmp_path)


def test_declared_classes_are_read_by_name(tmp_path, monkeypatch, glue_like):
    glue_like.save_to_disk(tmp_path / "saved")
    for name, split in glue_like.items():
        split.to_parquet(tmp_path / "files" / f"{name}.parquet")
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: {("org/glue", "rte"): glue_like}[name])
    for source in (glue_like, tmp_path / "saved", tmp_path / "files", "org/glue:rte"):
        data = load_pairs(source)
        assert data["train"].features["label"].names == ["not_entailment", "entailment"]
        assert data["train"]["label"][:] == [1, 0]
        assert data["test"].shape == (2, 2)


@pytest.mark.parametrize("path", ["pairs.csv", "data/pairs.jsonl.gz", "./pairs", "/no/where", "here/pairs"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "load_dataset", None)
    (tmp_path / "here").mkdir()
    with pytest.raises(InputError, match=r"no such file or folder\.$"):
        load_pairs(path)


@pytest.mark.parametrize(
    ("options", "task"),
    [
        ({}, "ranking"),
        ({"task": "classes"}, "classes"),
        ({"task": "scores"}, "scores"),
        ({"positive": 0}, "ranking"),
    ],
)
def test_a_result_is_kept_as_it_is(tmp_path, options, task):
    data = load_pairs(RANKED, **options)
    assert task_of(data["train"]) == task
    data.save_to_disk(tmp_path)
    for again in (load_pairs(data), load_pairs(data["train"], task=task), load_pairs(tmp_path)):
        reloaded = again["train"]
        assert (reloaded.features, reloaded.to_dict()) == (data["train"].features, data["train"].to_dict())


def test_a_result_can_be_reshaped():
    data = load_pairs(RANKED)
    assert task_of(load_pairs(data, task="classes")["train"]) == "classes"
    flipped = load_pairs(data, labels=["yes", "no"])["train"]
    assert flipped["label"][:] == [1 - label for label in data["train"]["label"]]
    assert flipped["group"][:] == data["train"]["group"][:]


def test_description(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("".join(f"{q};{a};{label}\n" for q, a, label in [*RANKED, ("a b", "c d", "-")]), "utf-16")
    lines = {" ".join(line.split()) for line in describe_pairs(path, ReadOptions()).splitlines()}
    assert any(line.startswith("encoding utf-16") for line in lines)
    assert lines >= {
        "task ranking --task",
        "delimiter ';' --delimiter",
        "header none --header",
        "label column 2, 'column_2' --columns",
        "dropped 1 of '-' --unlabelled",
        "classes 9 of '0', 3 of '1'",
        "questions 3, with a median of 4 candidates",
    }


def test_benchmark_folder(shared_data):
    data = load_pairs(shared_data / "wikiqa")
    assert task_of(data["train"]) == "ranking"
    assert data.num_rows == {"train": 20360, "validation": 2733, "test": 6165}
    assert len({row["group"] for row in data["test"].to_list() if row["label"]}) == 243
