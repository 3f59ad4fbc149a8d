"""Reading row by row, and writing results."""

import csv
import io
import json
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bimpm_hf.errors import InputError
from bimpm_hf.pairs.streaming import open_pairs
from bimpm_hf.tables.opening import read_texts
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.tables.writing import write_rows


def streamed(source, **options):
    with open_pairs(source, ReadOptions(**options)) as pairs:
        return pairs.names, [(text, text_pair, list(row)) for text, text_pair, row in pairs]


def pipe(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))


def test_every_row_comes_with_all_its_columns(monkeypatch):
    pipe(monkeypatch, "id,s2,s1,score,judgment\n007,b c,é,0.5,yes\n008,,,,\n009,d,e\n")
    assert streamed("-") == (
        ["id", "s2", "s1", "score", "judgment"],
        [
            ("é", "b c", ["007", "b c", "é", "0.5", "yes"]),
            ("", "", ["008", "", "", "", ""]),
            ("e", "d", ["009", "d", "e", None, None]),
        ],
    )


def test_empty_texts_are_pairs(monkeypatch):
    pipe(monkeypatch, "It is late,\n,\nA cat sat,A dog ran\n")
    assert [row[:2] for row in streamed("-")[1]] == [("It is late", ""), ("", ""), ("A cat sat", "A dog ran")]


def test_json_values_keep_their_types(monkeypatch):
    pipe(monkeypatch, '{"query": "a", "passage": 7, "tags": [1, {"b": null}]}\n')
    assert streamed("-")[1] == [("a", "7", ["a", 7, [1, {"b": None}]])]


def test_default_split(tmp_path):
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.csv").write_text(f"s1,s2\n{split},b\n")
        assert streamed(tmp_path)[1][0][0] == split
    assert streamed(tmp_path, split="validation")[1][0][0] == "dev"


@pytest.mark.parametrize("name", ["pairs.csv", "pairs.jsonl"])
def test_memory_does_not_grow_with_the_rows(tmp_path, name):
    def peak(count):
        write_rows(tmp_path / name, ["s1", "s2"], ([f"text {n}", "word " * 200] for n in range(count)))
        tracemalloc.start()
        with open_pairs(tmp_path / name, ReadOptions()) as pairs:
            assert sum(1 for _ in pairs) == count
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(2000) + 2_000_000 > peak(15_000)


def test_read_texts(tmp_path, monkeypatch):
    (tmp_path / "texts.txt").write_text('"One, two"\r\n\r\nNA\tcafé\n', "utf-16")
    assert read_texts(tmp_path / "texts.txt") == ['"One, two"', "", "NA\tcafé"]
    pipe(monkeypatch, "a\nb")
    assert read_texts("-") == ["a", "b"]
    with pytest.raises(InputError, match="no such file"):
        read_texts(tmp_path / "other.txt")


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_formulas_are_escaped_and_numbers_are_not(tmp_path, name, delimiter):
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=A1"]
    others = ["-1", "-0.5", "-", "a\rb", 'a = "b",\n\tc', -2.5]
    write_rows(tmp_path / name, ["=name"], [[cell] for cell in formulas + others])
    with (tmp_path / name).open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file, delimiter=delimiter)]
    assert cells == ["'" + cell for cell in ["=name", *formulas]] + [str(cell) for cell in others]


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.text(), st.none() | st.integers() | st.floats(-1e308, 1e308) | st.text())))
def test_json_lines_are_exact(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "exact.jsonl"
    write_rows(path, ["=a", "b"], rows)
    assert [json.loads(line) for line in path.read_bytes().splitlines()] == [
        {"=a": a, "b": b} for a, b in rows
    ]


def test_standard_output(capsys):
    write_rows(None, ["text", "score", "gap"], [["é", np.float32(0.5), float("nan")]])
    assert capsys.readouterr().out == '{"text": "é", "score": 0.5, "gap": null}\n'


def test_an_interrupted_write_leaves_the_earlier_result(tmp_path):
    def rows():
        yield ["new"]
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_rows(tmp_path / "out.csv", ["a"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["out.docx", "file/out.csv"])
def test_a_bad_output_is_refused_before_any_row(tmp_path, name):
    (tmp_path / "file").touch()
    rows = iter([["first"]])
    with pytest.raises(InputError, match="Cannot write"):
        write_rows(tmp_path / name, ["a"], rows)
    assert next(rows) == ["first"]
