"""The real client against a Hub on 127.0.0.1."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import PAIRS_FILE, ROOT, ROWS, TINY_FLAGS, python_blocks, run_python
from huggingface_hub import ModelCard
from local_hub import LocalHub, Repo, User

from bimpm_hf import Matcher

PUBLISH = """
import sys
import bimpm_hf
from bimpm_hf.cli import main
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

assert main([*sys.argv[1:], "--output=out", "--push-to-hub=command"]) == 0
assert main([*sys.argv[1:], "--output=again", "--push-to-hub=command"]) == 0
assert main([*sys.argv[1:], "--output=open", "--push-to-hub=open", "--public"]) == 0
assert main([*sys.argv[1:], "--output=slip", "--push-to-hub=open"]) == 1
model = AutoModelForSequenceClassification.from_pretrained("out")
tokenizer = AutoTokenizer.from_pretrained("out")
model.push_to_hub("someone/plain")
tokenizer.push_to_hub("someone/plain")
arguments = TrainingArguments("run", hub_model_id="someone/trainer")
Trainer(model, arguments, processing_class=tokenizer).push_to_hub()
pairs = [("my order", "the app")]
for name in ("command", "plain", "trainer"):
    assert (bimpm_hf.Matcher(f"someone/{name}").logits(pairs) == bimpm_hf.Matcher("out").logits(pairs)).all()
assert bimpm_hf.train(sys.argv[2], "tuned", from_model="acme-folder", epochs=1, push_to_hub="tuned")
"""


def test_every_way_of_publishing_works_and_leaks_nothing(vectors, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "format_1", tmp_path / "acme-folder") / "config.json"
    old.write_text(json.dumps(json.loads(old.read_bytes()) | {"sources": ["weights: acme-older"]}))
    with LocalHub(tmp_path / "hub") as hub:
        command = ["train", PAIRS_FILE, "--vectors", vectors, "--epochs=1", *TINY_FLAGS]
        assert "is public" in run_python("-c", PUBLISH, *command, cwd=tmp_path, env=hub.env).stderr
        assert (hub.repos["someone/command"].private, hub.repos["someone/open"].private) == (True, False)
        secrets = [
            str(tmp_path),
            str(vectors.parent),
            PAIRS_FILE.name,
            vectors.name,
            "acme-",
            hub.env["HF_TOKEN"],
            *(row[0] for row in ROWS),
        ]
        assert not (tmp_path / "slip").exists()
        for name, content in (file for repo in hub.repos.values() for file in repo.files.items()):
            assert Path(name).suffix in (".json", ".md", ".py", ".safetensors", "")
            assert not [secret for secret in secrets if secret.encode() in content]

        card = ModelCard(hub.repos["someone/command"].files["README.md"].decode())
        assert card.data.pipeline_tag == "text-classification"
        assert "accuracy" in [result.metric_type for result in card.data.eval_results]
        assert "vectors: a local file" in card.text
        snippet = 'import sys; sys.modules["bimpm_hf"] = None\n' + python_blocks(card.text)[0]
        printed = json.loads(run_python("-c", snippet, env=hub.env).stdout.replace("'", '"'))
    expected = Matcher(tmp_path / "out").predict([("How old are you?", "What is your age?")])
    assert printed[0]["score"] == pytest.approx(expected.max(), abs=1e-5)


PINNED = """
import json, pickle
from pathlib import Path
from unittest.mock import patch
from bimpm_hf import Matcher, evaluate, export, train
from bimpm_hf.cli import main

pairs = [("my order", "the app")]
assert Matcher("someone/m").predict(pairs).shape == (1,)
expected = Matcher(old).predict(pairs)
assert (pickle.loads(pickle.dumps(Matcher("someone/m", revision=commit))).predict(pairs) == expected).all()
assert evaluate("someone/m", data, revision=commit) == evaluate(old, data)
train(data, "tuned", from_model="someone/m", revision=commit, epochs=1)
with patch("bimpm_hf.exporting.folder.add_graphs") as add_graphs:  # the slow part, which has its own tests
    export("someone/m", "exported", revision=commit)
assert add_graphs.call_args.args[1].digest == Matcher(old).digest
config = json.loads(Path("tuned", "config.json").read_bytes())
assert config["char_hidden_size"] == 6  # the newer model reads no characters
assert main(["predict", "someone/m", data, "--revision", commit, "--output=pinned.csv"]) == 0
assert main(["predict", old, data, "--output=local.csv"]) == 0
"""


def test_a_revision_pins_the_model(trained, ranker, tmp_path):
    old, new = ({path.name: path.read_bytes() for path in folder.iterdir()} for folder in (trained, ranker))
    with LocalHub(tmp_path) as hub, User(hub.env, tmp_path) as user:
        hub.repos["someone/m"] = Repo(new, history=[Repo(old)])
        user.run(f"old, data, commit = {str(trained), str(PAIRS_FILE), Repo(old).sha}")
        assert user.run(PINNED) is None
        assert "no such revision" in user.run("Matcher('someone/m', revision='v9')")
    assert (tmp_path / "pinned.csv").read_text() == (tmp_path / "local.csv").read_text()
    assert "weights: someone/m" in (tmp_path / "tuned" / "README.md").read_text()
