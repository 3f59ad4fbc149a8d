"""The code in the README, the docs and the examples runs."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pandas
import pytest
from encoders import save_encoder
from helpers import PAIRS_FILE, ROOT, ROWS, python_blocks, random_model, run_python, save
from local_hub import LocalHub

from bimpm_hf import STARTER, Matcher
from bimpm_hf.cli import main

JOBS = [
    "README.md",
    *(f"docs/{name}.md" for name in ("pairs", "duplicates", "faq", "records", "collections")),
]
PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
ASKED = [(verb, thing) for verb in ("track", "cancel", "change") for thing in ("order", "parcel", "card")]
PRODUCTS = [(f"drill DX-{size}00", brand, 10 * size) for size in range(1, 5) for brand in ("Orlo", "Vek")]
FIELDS = ["title", "brand", "price"]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """What the docs name. A tiny encoder stands in for the one on the Hub."""
    monkeypatch.chdir(tmp_path)
    pairs = pandas.DataFrame(ROWS[:40], columns=["question1", "question2", "label"])
    faq = pandas.DataFrame([(f"How do I {verb} my {thing}?", verb) for verb, thing in ASKED])
    sides = [f"{side}_{field}" for side in ("left", "right") for field in FIELDS]
    products = [(*one, *other, int(one == other)) for one in PRODUCTS for other in PRODUCTS[::2]]
    tables = {
        "pairs test-pairs": pairs,
        "new-pairs known": pairs.drop(columns="label"),
        "questions messages": pandas.DataFrame({"question": pairs.question1[:12]}),
        "faq test-faq more": faq.set_axis(["question", "intent"], axis=1),
        "products": pandas.DataFrame(products, columns=[*sides, "label"]),
        "ours theirs": pandas.DataFrame(PRODUCTS, columns=FIELDS),
    }
    for names, rows in tables.items():
        for name in names.split():
            rows.to_csv(f"{name}.csv", index=False)
    save_encoder(tmp_path / "sentence-transformers" / "all-MiniLM-L6-v2", max_seq_length=62)
    return tmp_path


@pytest.mark.parametrize("page", JOBS)
def test_a_jobs_page_goes_from_a_file_to_a_result(page, users_files, trained):
    if "--output my-model" not in text_of(page):
        shutil.copytree(trained, "my-model")
    commands = re.findall(r"^ *bimpm (.*)", text_of(page), re.MULTILINE)
    for command in (shlex.split(line, comments=True) for line in commands):
        assert main(command) == 0
        if "--output" in command:
            assert Path(command[command.index("--output") + 1]).stat().st_size
        if "--review" in command:  # the reader's part
            review = pandas.read_csv("review.csv")
            review.assign(label=review.index % 2).to_csv("review.csv", index=False)
    assert commands
    exec("\n".join(python_blocks(text_of(page))), {})


def test_the_python_in_the_other_pages_runs(users_files, trained, ranker, vectors):
    shutil.copytree(trained, "my-model")
    shutil.copytree(ranker, "my-ranker")
    shutil.copy(vectors, "glove.840B.300d.txt")
    Path("sick.tsv").write_text("sentence_A\tsentence_B\trelatedness_score\na b\tc d\t1.5\ne f\tg h\t4.2\n")
    labels = {"contradiction": 0, "entailment": 1}
    save(*random_model(label2id=labels, id2label=dict(enumerate(labels))), "my-inference-model")

    programs = ["\n".join(python_blocks(text_of(page))) for page in PAGES if page not in JOBS]
    with LocalHub(users_files / "hub") as hub:
        output = run_python("-c", f"for program in {programs!r}: exec(program, {{}})", env=hub.env)
        assert "model.safetensors" in hub.repos["someone/my-model"].files
    assert "corpus_id" in output.stdout


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md", "CONTRIBUTING.md"])
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_demo_gets_its_pairs_right(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    duplicates, tuned = capsys.readouterr().out.split("Fine-tuned")
    groups = [re.findall(r"\b1\d\d\b", group) for group in duplicates.strip().split("\n\n")]
    assert groups == [["101", "105"], ["103", "107"], ["104", "110"], ["106", "109"]]
    shares = [int(line.split("%")[0]) for line in tuned.splitlines() if "|" in line]
    assert [share > 50 for share in shares] == [True, False, True, False]


def test_the_plain_trainer_example_saves_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", STARTER, str(PAIRS_FILE), str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "plain_trainer.py"))
    pairs = [("Are returns free?", "Is there a fee for returning a product?")]
    assert Matcher(tmp_path).predict(pairs) != pytest.approx(Matcher("starter").predict(pairs))
