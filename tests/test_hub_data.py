import json
import subprocess
import sys

import numpy as np
import pandas as pd
from helpers import ROOT, ROWS, run_python
from local_hub import LocalHub

from bimpm_hf import Matcher

CARD = b"""---
configs:
- config_name: english
  data_files: english/*
- config_name: german
  data_files: german/*
---
"""
SCRIPT = """
import json
from bimpm_hf.pairs.datasets import load_pairs
sets = [load_pairs("someone/pairs"), load_pairs("someone/languages:german")]
print(json.dumps([{name: split.to_dict() for name, split in data.items()} for data in sets]))
"""


def pairs(*texts):
    return {"text": list(texts), "text_pair": [f"{text} again" for text in texts], "label": [0, 1]}


def test_load_pairs_takes_a_hub_id_and_a_config(tmp_path):
    splits = {"train": pairs("a cat", "a dog"), "test": pairs("a cow", "a hen")}
    languages = {"english": pairs("a cat", "a dog"), "german": pairs("eine Katze", "ein Bär")}
    parquet = {f"data/{name}.parquet": pd.DataFrame(rows).to_parquet() for name, rows in splits.items()}
    csv = {
        f"{name}/train.csv": pd.DataFrame(rows).to_csv(index=False).encode()
        for name, rows in languages.items()
    }
    with LocalHub(tmp_path) as hub:
        hub.add_dataset("someone/pairs", parquet, private=True)
        hub.add_dataset("someone/languages", {"README.md": CARD, **csv})
        run = subprocess.run([sys.executable, "-c", SCRIPT], env=hub.env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == [splits, {"train": languages["german"]}]


def test_the_accuracy_benchmark_takes_a_hub_id(tmp_path):
    rows = pd.DataFrame(ROWS, columns=["text", "text_pair", "label"])
    files = {"data/train.parquet": rows[:100].to_parquet(), "data/test.parquet": rows[100:].to_parquet()}
    options = ["--only", "mrpc", "starter", "--seeds=1", "--source=mrpc=someone/pairs", "--output=runs"]
    with LocalHub(tmp_path / "hub") as hub:
        hub.add_dataset("someone/pairs", files)
        run = run_python(ROOT / "benchmarks" / "accuracy.py", "transfer", *options, cwd=tmp_path, env=hub.env)
    matcher = Matcher(tmp_path / "runs" / "mrpc-1000-starter-0")
    predicted = np.take(matcher.labels, matcher.predict(row[:2] for row in ROWS[100:]).argmax(1))
    assert f"{(predicted == rows.label[100:]).mean():.4f}" in run.stdout
