"""The code in the README, the docs and the examples runs."""

import runpy
import shutil
import sys

import pytest
from helpers import PAIRS_FILE, ROOT, python_blocks, random_model, run_python, save
from local_hub import LocalHub

from bimpm_hf import STARTER, Matcher

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_in_the_docs_runs(trained, ranker, vectors, tmp_path):
    shutil.copytree(trained, tmp_path / "my-model")
    shutil.copytree(ranker, tmp_path / "my-ranker")
    shutil.copy(PAIRS_FILE, tmp_path / "pairs.csv")
    shutil.copy(vectors, tmp_path / "glove.840B.300d.txt")
    (tmp_path / "sick.tsv").write_text(
        "sentence_A\tsentence_B\trelatedness_score\na b\tc d\t1.5\ne f\tg h\t4.2\n"
    )
    asked = [(verb, thing) for verb in ("track", "cancel", "change") for thing in ("order", "parcel", "card")]
    (tmp_path / "faq.csv").write_text(
        "text,intent\n" + "".join(f"How do I {verb} my {thing}?,{verb}\n" for verb, thing in asked)
    )
    fields = [["title", "brand", "price"]] * 2
    save(*random_model(record_fields=fields), tmp_path / "product-model")
    labels = {"contradiction": 0, "entailment": 1}
    save(*random_model(label2id=labels, id2label=dict(enumerate(labels))), tmp_path / "my-inference-model")

    programs = ["\n".join(python_blocks(page.read_text())) for page in PAGES]
    with LocalHub(tmp_path / "hub") as hub:
        output = run_python(
            "-c", f"for program in {programs!r}: exec(program, {{}})", cwd=tmp_path, env=hub.env
        )
        assert "model.safetensors" in hub.repos["someone/my-model"].files
    assert "corpus_id" in output.stdout


def test_the_demo_gets_its_pairs_right(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    shares = [int(line.split("%")[0]) for line in capsys.readouterr().out.splitlines() if "|" in line]
    assert [share > 50 for share in shares] == [True, False, True, False]


def test_the_plain_trainer_example_saves_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", STARTER, str(PAIRS_FILE), str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "plain_trainer.py"))
    pairs = [("Are returns free?", "Is there a fee for returning a product?")]
    assert Matcher(tmp_path).predict(pairs) != pytest.approx(Matcher("starter").predict(pairs))
