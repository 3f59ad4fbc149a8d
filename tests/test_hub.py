"""The real client against a Hub on 127.0.0.1."""

import json
from pathlib import Path

import pytest
from helpers import PAIRS_FILE, ROWS, TINY_FLAGS, python_blocks, run_python
from huggingface_hub import ModelCard
from local_hub import LocalHub

from bimpm_hf import Matcher

PUBLISH = """
import sys
import bimpm_hf
from bimpm_hf.cli import main
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

assert main([*sys.argv[1:], "--output=out", "--push-to-hub=command"]) == 0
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
assert (bimpm_hf.runtime.checkpoints.find_model("someone/command") / "README.md").is_file()
"""


def test_every_way_of_publishing_works_and_leaks_nothing(vectors, tmp_path):
    with LocalHub(tmp_path / "hub") as hub:
        command = ["train", PAIRS_FILE, "--vectors", vectors, "--epochs=1", *TINY_FLAGS]
        assert "is public" in run_python("-c", PUBLISH, *command, cwd=tmp_path, env=hub.env).stderr
        assert (hub.repos["someone/command"].private, hub.repos["someone/open"].private) == (True, False)
        secrets = [
            str(tmp_path),
            str(vectors.parent),
            PAIRS_FILE.name,
            hub.env["HF_TOKEN"],
            *(row[0] for row in ROWS),
        ]
        for name, content in (hub.repos["someone/command"].files | hub.repos["someone/plain"].files).items():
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
