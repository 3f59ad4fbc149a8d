import csv
import logging

import pandas
import pytest
from helpers import ROWS

import bimpm_hf
from bimpm_hf import Matcher
from bimpm_hf.cli import main

FAQ = """id;question;intent
1;Where is my order?;track
2;where is my order;track
3;Do you ship abroad?;ship
"""


@pytest.fixture
def bimpm(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "bimpm_hf")
    (tmp_path / "faq.csv").write_text(FAQ)
    (tmp_path / "asked.txt").write_text("Where is my order ?\nWhat is a red, ripe tomato?\n")

    def run(command):
        assert main([*command.split(), *["--output=out.csv"] * ("--output" not in command)]) == 0
        return read("out.csv") if "--output" not in command else None

    return run


def read(path):
    with open(path, newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_dedupe_keeps_every_row_in_order(bimpm, tmp_path, caplog):
    texts = [
        "Why is the sky blue?",
        "=1+1",
        "",
        "What makes the sky blue?",
        "",
        "=1+1",
        "Who are you?\x1b[2J",
    ]
    pandas.DataFrame({"id": range(7), "text": texts, "score": 5}).to_csv(tmp_path / "in.csv", index=False)
    rows = bimpm("dedupe starter in.csv")
    assert [(row["id"], row["score"]) for row in rows] == [(str(row), "5") for row in range(7)]
    assert [row["bimpm_group"] + row["bimpm_representative"] for row in rows] == [
        "00",
        "11",
        "22",
        "00",
        "34",
        "11",
        "46",
    ]
    expected = Matcher("starter").predict([(texts[0], texts[3])])[0, 1]
    assert [row["bimpm_score"] and float(row["bimpm_score"]) for row in rows] == [
        *(1, 1, "", pytest.approx(expected, abs=1e-5), "", 1, "")
    ]
    assert rows[5]["text"] == rows[5]["bimpm_representative_text"] == "'=1+1"
    assert "4 of 7 rows are in 2 groups" in caplog.text
    assert "  What makes the sky blue?" in caplog.text


def test_search_writes_both_sides_or_no_match(bimpm):
    rows = bimpm("search starter faq.csv asked.txt")
    shown = [(row["query"], row["result"], row["match_id"]) for row in rows]
    assert shown == [("0", "match", "2"), ("0", "match", "1"), ("1", "no match", "")]
    assert rows[2]["query_text"] == "What is a red, ripe tomato?"
    assert [row["group"] for row in bimpm("search starter faq.csv asked.txt --group intent")] == ["track", ""]
    linked = bimpm("search starter faq.csv faq.csv --one-to-one --threshold=-inf")
    assert sorted(row["match_id"] for row in linked) == ["1", "2", "3"]


def test_a_saved_index_serves_as_a_collection_and_takes_more(bimpm, tmp_path, ranker):
    bimpm("index starter faq.csv --group intent --output saved")
    expected = bimpm("search starter faq.csv asked.txt --group intent")
    assert bimpm("search starter saved asked.txt") == bimpm("search saved saved asked.txt") == expected
    with_another = f"search {ranker} %s asked.txt --group intent --threshold=0"
    assert bimpm(with_another % "saved") == bimpm(with_another % "faq.csv")

    (tmp_path / "more.csv").write_text('Intent,Question\nfood,"What is a red, ripe tomato?"\n')
    bimpm("index saved more.csv --add --output saved")
    last = bimpm("search saved saved asked.txt")[-1]
    assert (last["corpus_id"], last["group"], last["match_intent"], last["match_id"]) == (
        "3",
        "food",
        "food",
        "",
    )


@pytest.mark.parametrize("command", ["dedupe starter in.csv", "search starter in.csv asked.csv"])
@pytest.mark.parametrize("fields", [["text"], ["name", "city"]])
def test_a_review_file_trains_once_it_is_partly_labelled(bimpm, tmp_path, command, fields):
    for name, side in (("asked.csv", 0), ("in.csv", 1)):
        rows = [
            (f"-{row[side]} {index % 3}", f"Town {index % 7}")[: len(fields)]
            for index, row in enumerate(ROWS)
        ]
        pandas.DataFrame(rows, columns=fields).to_csv(tmp_path / name, index=False)
    bimpm(f"{command} --review review.csv")
    review = pandas.read_csv("review.csv", dtype={"label": str})
    assert (len(review), review["label"].count()) == (200, 0)
    assert 15 <= (review["score"][:60] >= 0.5).sum() <= 45
    assert review.iloc[:, : len(fields)].value_counts().max() <= 3

    review.loc[:59, "label"] = ["yes" if score >= 0.5 else "No" for score in review["score"][:60]]
    review.to_csv("review.csv", index=False, sep=";", decimal=",")
    pairs = bimpm_hf.load_pairs("review.csv")["train"]
    assert (len(pairs), pairs.column_names) == (60, ["text", "text_pair", "label"])
    again = Matcher("starter").predict(zip(pairs["text"], pairs["text_pair"], strict=True))[:, 1]
    assert again == pytest.approx(review["score"][:60].to_numpy(), abs=1e-4)
    bimpm("train review.csv --from starter --epochs 1 --output better")
    assert Matcher("better").fields == ([fields, fields] if len(fields) > 1 else None)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dedupe starter empty.csv", "empty"),
        ("dedupe starter faq.csv --output faq.csv", "the input itself"),
        ("dedupe starter faq.csv --output out.xlsx", ".csv"),
        ("dedupe starter faq.csv --review empty.csv", "may hold labels"),
        ("dedupe starter faq.csv --threshold 80", "--threshold"),
        ("search starter faq.csv asked.txt --group topic", "--group"),
        ("search starter faq.csv shops.csv", "lacks 'question'"),
        ("search starter - -", "only once"),
        ("index starter faq.csv --output .", "not an empty folder"),
        ("index starter faq.csv --output nowhere --add", "no saved index"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(bimpm, tmp_path, capsys, command, message):
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "shops.csv").write_text("name,address\nBlue Cafe,1 Long Lane\nOak Bakery,2 Short Road\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 1
    output, errors = capsys.readouterr()
    assert (output, message in errors.splitlines()[-1]) == ("", True), errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_queries_have_their_own_options_and_messages_name_those(bimpm, tmp_path, capsys):
    (tmp_path / "ours.csv").write_text("name,brand\nred kettle,Orlo Home\nblue lamp,Vela Light\n")
    (tmp_path / "theirs.csv").write_text("title,maker\nkettle in red,Orlo Home\nlamp in blue,Vela Light\n")
    assert main(["search", "starter", "ours.csv", "theirs.csv"]) == 1
    assert "--query-columns" in capsys.readouterr().err
    (tmp_path / "asked.txt").write_text("Anfrage\nWhere is my order?\n")
    rows = bimpm("search starter faq.csv asked.txt --query-header yes --top-k 1")
    assert [row["query_Anfrage"] for row in rows] == ["Where is my order?"]
