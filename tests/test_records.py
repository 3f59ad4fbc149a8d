"""Sides of several fields: reading them, and a model that remembers them."""

import json

import pandas
import pytest
from helpers import TINY
from transformers import pipeline

import bimpm_hf
from bimpm_hf import InputError, Matcher, load_pairs, record_text
from bimpm_hf.cli import main

FIELDS = ["title", "phone_number", "rating"]
LEFT = [
    {"id": n, "title": f"order desk {n // 8}", "phone_number": f"555 01{n // 8}", "rating": 4}
    for n in range(48)
]
RIGHT = [
    {"rating": None, "id": 900 - n, "phone_number": f"555-{n}", "title": f"my desk {n}"} for n in range(48)
]
LABELS = [n % 2 for n in range(48)]
PAIRS = list(zip(LEFT, RIGHT, strict=True))
TEXTS = {
    "text": [f"order desk {n // 8} 555 01{n // 8} 4" for n in range(48)],
    "text_pair": [f"my desk {n} 555-{n}" for n in range(48)],
    "label": LABELS,
}


def wide(left="left_{}", right="right_{}"):
    sides = [
        pandas.DataFrame(side).rename(columns=name.format) for side, name in ((LEFT, left), (RIGHT, right))
    ]
    return pandas.concat(sides, axis=1).assign(label=LABELS)


@pytest.mark.parametrize(
    "marks",
    ["left_{} right_{}", "ltable.{} rtable.{}", "{}_1 {}_2", "{}1 {}2", "{}_left {}_right", "a_{} b_{}"],
)
def test_wide_tables(tmp_path, marks):
    wide(*marks.split()).to_csv(tmp_path / "pairs.csv")
    assert load_pairs(tmp_path / "pairs.csv")["train"].to_dict() == TEXTS


@pytest.mark.parametrize(
    "row",
    [
        lambda *values: values,
        lambda a, b, label: {"right": b, "match": label, "left": a, "meta": {"by": "me"}},
    ],
)
def test_pairs_of_objects(tmp_path, row):
    rows = list(map(row, LEFT, RIGHT, LABELS, strict=True))
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert (
        load_pairs(rows)["train"].to_dict()
        == load_pairs(tmp_path / "pairs.jsonl")["train"].to_dict()
        == TEXTS
    )


def test_two_tables_and_pairs_of_ids(tmp_path):
    pandas.DataFrame(LEFT[::-1]).to_csv(tmp_path / "tableA.csv", index=False)
    pandas.DataFrame(RIGHT).to_csv(tmp_path / "tableB.csv", index=False)
    ids = wide("ltable_{}", "rtable_{}")[["ltable_id", "rtable_id", "label"]]
    for name, rows in (("train", ids), ("valid", ids[:4]), ("matches", ids.iloc[1::2, :2])):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    data = load_pairs(tmp_path)
    assert (data.num_rows, data["train"].to_dict()) == ({"train": 48, "validation": 4}, TEXTS)
    alone = load_pairs(tmp_path / "valid.csv", columns="rating+title,title,label")["train"]
    assert alone[1] == {"text": "4 order desk 0", "text_pair": "my desk 1", "label": 1}
    (tmp_path / "valid.csv").write_text("ltable_id,rtable_id,label\n0,77,1\n")
    with pytest.raises(InputError, match=r"line 2: tableB\.csv has no id '77'"):
        load_pairs(tmp_path)


def test_known_texts_win_and_candidates_are_no_records():
    assert (
        load_pairs(wide("{}_1", "{}_2").assign(premise="it is so", hypothesis="it is"))["train"][0]["text"]
        == "it is so"
    )
    assert load_pairs(wide("{}_a", "{}_b").assign(text_a="one", text_b="two"))["train"][0]["text"] == "one"
    with pytest.raises(InputError, match="several columns of text"):
        load_pairs(wide("{}_1", "{}_2").assign(query="which desk is it"))


def test_plus_joins_columns():
    rows = [{"name": "a b", "c++": "c", "maker": "d", "title": "e", "label": 1}]
    assert load_pairs(rows, columns="maker+name,c++")["train"][0] == {"text": "d a b", "text_pair": "c"}


@pytest.mark.parametrize("name", ["abt-buy", "walmart-amazon", "dblp-acm"])
def test_benchmarks_are_two_classes(shared_data, name):
    data = load_pairs(shared_data / name)
    assert data["train"].column_names == ["text", "text_pair", "label"]
    assert data["test"].num_rows == len((shared_data / name / "test.csv").read_text().splitlines()) - 1


@pytest.fixture(scope="module")
def model(tmp_path_factory, vectors):
    folder = tmp_path_factory.mktemp("records") / "model"
    bimpm_hf.train(load_pairs(wide()), folder, vectors=vectors, epochs=1, config=TINY)
    return folder


def test_dicts_score_as_their_texts(model):
    matcher = Matcher(model)
    expected = matcher.predict(zip(TEXTS["text"], TEXTS["text_pair"], strict=True))
    assert matcher.fields == [FIELDS, FIELDS]
    assert matcher.predict(PAIRS) == pytest.approx(expected)
    ranked = {hit["corpus_id"]: hit["score"] for hit in matcher.rank(LEFT[0], RIGHT[:8])}
    assert [ranked[n] for n in range(8)] == pytest.approx(expected[:8, 1], abs=1e-6)
    assert (
        matcher.explain(*PAIRS[0]).to_dict()
        == matcher.explain(TEXTS["text"][0], TEXTS["text_pair"][0]).to_dict()
    )
    texts = {"text": record_text(LEFT[0], FIELDS), "text_pair": record_text(RIGHT[0], FIELDS)}
    assert pipeline("text-classification", str(model))(texts)["score"] == pytest.approx(
        expected[0].max(), abs=1e-5
    )
    with pytest.raises(InputError, match="lacks 'phone_number', 'rating'"):
        matcher.predict([(LEFT[0], {"title": "a desk"})])


def test_a_later_file_needs_the_same_fields_in_any_order(model, tmp_path, capsys):
    later = wide("{}_1", "{}_2").assign(note_1="a b", note_2="c d").iloc[:, ::-1]
    later.to_csv(tmp_path / "later.csv", index=False)
    assert main(["predict", str(model), str(tmp_path / "later.csv")]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["probability_1"] for row in rows] == pytest.approx(
        Matcher(model).predict(PAIRS)[:, 1], abs=1e-5
    )
    assert bimpm_hf.evaluate(model, later) == bimpm_hf.evaluate(model, TEXTS, task="classes")
    for lacking in (["rating_2"], ["rating_1", "rating_2", "phone_number_1", "phone_number_2", "note_1"]):
        with pytest.raises(InputError, match=r"lacks .*'rating'"):
            bimpm_hf.evaluate(model, later.drop(columns=lacking))


def test_fine_tuning_keeps_the_fields(model, train, tmp_path):
    _, tuned = train(wide().iloc[:, ::-1], from_model=model, epochs=1)
    assert Matcher(tuned).fields == [FIELDS, FIELDS]
