import csv
import io
import json
import re

import numpy as np
import pytest
from helpers import PAIRS_FILE, ROOT, ROWS, TINY_FLAGS
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score

import bimpm_hf
from bimpm_hf import InputError, Matcher
from bimpm_hf.cli import main
from bimpm_hf.cli.arguments import with_flags

TRUTH = [row[2] == "duplicate" for row in ROWS]


@pytest.fixture
def bimpm(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        output, errors = capsys.readouterr()
        return output if status == 0 else pytest.fail(errors)

    return run


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_train_prints_only_its_metrics(bimpm, vectors, tmp_path):
    output = bimpm(
        "train",
        PAIRS_FILE,
        "--output",
        tmp_path,
        "--vectors",
        vectors,
        "--epochs=1",
        "--max-length=40",
        "--symmetric",
        *TINY_FLAGS,
    )
    assert f"accuracy: {json.loads(output)['accuracy']:.4g}" in (tmp_path / "README.md").read_text()
    config = Matcher(tmp_path).config
    assert (config.max_sentence_length, config.symmetric, config.num_perspectives) == (40, True, 3)
    assert {path.suffix for path in tmp_path.glob("[!.]*")} == {".json", ".md", ".py", ".safetensors"}


def test_predict_keeps_the_order_and_the_other_columns(bimpm, trained, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("id;question1;question2;prediction\n007;=1+1;NA;x\n008;-;Where is my order?;y\n")
    bimpm("predict", trained, source, "--output", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["id"], row["question1"], row["prediction"]) for row in rows] == [
        ("007", "'=1+1", "x"),
        ("008", "-", "y"),
    ]
    expected = Matcher(trained).predict([("=1+1", "NA"), ("-", "Where is my order?")])[:, 1]
    assert_allclose([float(row["bimpm_probability_duplicate"]) for row in rows], expected, atol=1e-5)


def test_predict_reads_standard_input_and_typed_pairs(bimpm, ranker, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"text,text_pair\nmy order,the app\n")))
    )
    piped = records(bimpm("predict", ranker, "-"))
    assert piped == records(bimpm("predict", ranker, "--pair", "my order", "the app"))
    assert piped[0]["score"] == pytest.approx(Matcher(ranker).predict([("my order", "the app")])[0], abs=1e-5)


def test_the_best_threshold_gives_the_best_f1(bimpm, trained):
    metrics = json.loads(bimpm("evaluate", trained, PAIRS_FILE, "--json"))
    scores = Matcher(trained).predict([row[:2] for row in ROWS])[:, 1]
    assert (metrics["rows"], metrics["accuracy"]) == (300, pytest.approx(np.mean((scores > 0.5) == TRUTH)))
    rows = records(bimpm("predict", trained, PAIRS_FILE, "--threshold", metrics["best_threshold"]))
    assert f1_score(TRUTH, [row["prediction"] == "duplicate" for row in rows]) == pytest.approx(
        metrics["best_f1"]
    )
    assert metrics["best_f1"] == pytest.approx(max(f1_score(TRUTH, scores >= each) for each in scores))


def test_evaluate_shows_the_confusion_matrix_and_the_worst_mistake(bimpm, trained):
    scores = Matcher(trained).predict([row[:2] for row in ROWS])[:, 1]
    lines = [line.split() for line in bimpm("evaluate", trained, PAIRS_FILE).splitlines()]
    found = int((scores > 0.5)[TRUTH].sum())
    assert ["duplicate", str(sum(TRUTH) - found), str(found)] in lines
    assert lines[lines.index(["Worst", "mistakes"]) + 2] == ROWS[np.abs(scores - TRUTH).argmax()][0].split()


def test_evaluate_takes_a_threshold(bimpm, trained):
    scores = Matcher(trained).predict([row[:2] for row in ROWS])[:, 1]
    metrics = json.loads(bimpm("evaluate", trained, PAIRS_FILE, "--json", "--threshold=0.9"))
    assert metrics["f1"] == pytest.approx(f1_score(TRUTH, scores >= 0.9))
    assert metrics["f1"] != pytest.approx(f1_score(TRUTH, scores >= 0.5))


def test_a_row_with_an_empty_text_gets_no_prediction_and_is_counted(bimpm, trained, tmp_path, caplog):
    path = tmp_path / "in.csv"
    path.write_text("text,text_pair,label\n,,1\nmy order, ,1\nmy order,the app,0\nmy order,my order,1\n")
    rows = records(bimpm("predict", trained, path))
    assert [row["prediction"] is None for row in rows] == [True, True, False, False]
    assert rows[0]["probability_duplicate"] is None
    assert json.loads(bimpm("evaluate", trained, path, "--json"))["rows"] == 2
    assert "no prediction for 2 rows" in caplog.text
    assert "Left out 2 of 4 rows" in caplog.text


def test_predict_never_replaces_a_file_of_its_folder(trained, tmp_path, capsys):
    for split in ("train", "test"):
        (tmp_path / f"{split}.csv").write_bytes(PAIRS_FILE.read_bytes())
    for split in ("train", "test"):
        assert main(["predict", str(trained), str(tmp_path), f"--output={tmp_path / split}.csv"]) == 1
        assert "the input itself" in capsys.readouterr().err
        assert (tmp_path / f"{split}.csv").read_bytes() == PAIRS_FILE.read_bytes()


def test_python_callers_are_told_keywords_and_the_command_flags(trained, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("text,text_pair\na b,c d\n")
    with pytest.raises(InputError, match=r"`columns=`.*`teacher=`"):
        bimpm_hf.train(tmp_path / "in.csv", tmp_path / "out")
    main(["train", str(tmp_path / "in.csv"), f"--output={tmp_path / 'out'}"])
    assert "with --columns, or give a --teacher." in capsys.readouterr().err
    assert with_flags("`header=False`, `columns='a b,c'`, `resume=True`, `from_model='starter'` \x1b") == (
        "--header no, --columns 'a b,c', --resume, --from starter \\x1b"
    )


def test_no_message_of_the_library_names_a_flag():
    for path in set((ROOT / "bimpm_hf").rglob("*.py")) - set((ROOT / "bimpm_hf").glob("cli/*.py")):
        flags = re.findall(r"(?<![\w-])--[a-z][\w-]+", re.sub(r"#.*", "", path.read_text(encoding="utf-8")))
        assert flags in ([], ["--delete"]), path  # that one is of the Hub's own command


def test_rank_and_inspect(bimpm, ranker, tmp_path):
    candidates = ["the app", "my order", "a store"]
    (tmp_path / "c.txt").write_text("\n\n".join(candidates))
    ranked = records(bimpm("rank", ranker, "my order", tmp_path / "c.txt", "--top-k=2"))
    expected = Matcher(ranker).rank("my order", candidates, 2, return_documents=True)
    assert ranked == [hit | {"corpus_id": 2 * hit["corpus_id"]} for hit in expected]  # its line's number
    assert "question1" in bimpm("inspect", PAIRS_FILE)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv --output new", "missing.csv"),
        ("train {pairs} --output new --columns a,b,c", "question1"),
        ("train one.csv --output new", "only one class"),
        ("train {pairs} --output full", "not an empty folder"),
        ("train {pairs} --output full --resume", "not an empty folder"),
        ("train {pairs} --output new --set dropout=2", "dropout must be"),
        ("train {pairs} --output new --set colour=red", "no value named colour"),
        ("train {pairs} --output new --epochs 0", "--epochs must be above 0"),
        ("train {pairs} --output new --preset fast", "paper"),
        ("train {pairs} --output new --model bert", "esim"),
        ("train {pairs} --output new --vectors glove.txt", "glove.txt"),
        ("train {pairs} --output new --from {model} --set hidden_size=3", "cannot change"),
        ("evaluate {model} one.csv", "perhaps"),
        ("evaluate {model} {pairs} --positive not_duplicate", "omit --positive"),
        ("evaluate {model} {pairs} --task scores", "label"),
        ("train {pairs} --output new --set num_labels=3", "no value named num_labels"),
        ("predict {model} one.csv --output ./one.csv", "the input itself"),
        ("predict {model} {pairs} --device cpu:x", "choose cpu"),
        ("predict missing {pairs}", "no model folder"),
        ("predict full {pairs}", "no config.json"),
        ("predict {model}", "--pair"),
        ("predict {model} {pairs} --threshold 50", "from 0 to 1"),
        ("predict {model} {pairs} --device abacus", "cpu"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    command, message, trained, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.csv").write_text("text,text_pair,label\na b,c d,perhaps\ne f,g h,perhaps\n")
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "notes").write_text("mine")
    assert main([word.format(pairs=PAIRS_FILE, model=trained) for word in command.split()]) == 1
    output, errors = capsys.readouterr()
    assert not output
    assert message in errors.splitlines()[-1]
    assert errors.splitlines()[-1].startswith("bimpm: error:")
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["notes", "one.csv"]


@pytest.mark.parametrize("command", ["inspect", "predict", "evaluate"])
def test_output_is_utf8_in_any_locale(trained, tmp_path, monkeypatch, command):
    path = tmp_path / "pairs.csv"
    path.write_text("text,text_pair,label\n天空,sky,duplicate\n天空,sky,not_duplicate\n", encoding="utf-8")
    with io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True) as output:
        monkeypatch.setattr("sys.stdout", output)
        assert main([command, *([] if command == "inspect" else [str(trained)]), str(path)]) == 0
        assert "天空" in output.buffer.getvalue().decode()
