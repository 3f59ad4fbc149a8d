"""The models, exports and texts that speed.py times, kept in one folder."""

import csv
import json
import shutil
from itertools import cycle, islice
from pathlib import Path

from datasets import DatasetDict
from peers import BI_ENCODER, export_cross_encoder
from sets import pairs_of, subset

from bimpm_hf import export, new_model

Pairs = list[tuple[str, str]]

TRAINING_PAIRS = 6_400
FILE_PAIRS = {"one": 1, "medium": 100_000, "large": 500_000}
MODELS = ("compact", "paper", "encoder")
EXPORTS = [*(f"{model}, int8" for model in MODELS), "compact, ONNX", "paper, ONNX"]


def folder_of(work: Path, name: str) -> Path:
    return work / name.replace(", ", "-").lower()


def prepare(data: DatasetDict, vectors: str, work: Path) -> None:
    """Speed does not depend on the weights, so new models stay untrained. Exports are always made anew."""
    work.mkdir(parents=True, exist_ok=True)
    pairs, sample = pairs_of(data["train"]), subset(data, TRAINING_PAIRS)
    (work / "inputs.json").write_text(json.dumps({"vectors": vectors, "pairs": unshared(pairs)[:40_000]}))
    sample["train"].select_columns(["text", "text_pair", "label"]).to_json(work / "train.jsonl")
    for name, count in FILE_PAIRS.items():
        with (work / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "text_pair"), *islice(cycle(pairs), count)])

    options = {
        "compact": {},
        "paper": {"vectors": vectors, "preset": "paper"},
        "encoder": {"encoder": BI_ENCODER},
    }
    for name, chosen in options.items():
        if not (work / name).is_dir():
            for part in new_model(sample, **chosen):
                part.save_pretrained(work / name)
    for name in EXPORTS:
        shutil.rmtree(folder_of(work, name), ignore_errors=True)
        export(folder_of(work, name.partition(",")[0]), folder_of(work, name), int8=name.endswith("int8"))
    export_cross_encoder(work)


def unshared(pairs: Pairs) -> Pairs:
    """Those in which no sentence comes again, so that encoding it once saves nothing."""
    seen: set[str] = set()
    return [pair for pair in pairs if seen.isdisjoint(pair) and not seen.update(pair)]
