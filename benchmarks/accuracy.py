"""Reproduce a table of docs/accuracy.md. Finished runs are kept in --output, and interrupted ones resume.

python benchmarks/accuracy.py TABLE --data FOLDER --output FOLDER [--spacy FOLDER] [--only WORD ...]
"""

import json
import logging
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any

import transformers
from sets import add_data_options, load_set, subset

import bimpm_hf
from bimpm_hf.models.configuration_bimpm import STRATEGIES
from bimpm_hf.terminal import table
from bimpm_hf.training.evaluation import evaluate

METRICS = {
    "quora": "accuracy",
    "snli": "accuracy",
    "wikiqa": "map",
    "trecqa": "map",
    "sick": "accuracy",
    "mrpc": "accuracy",
    "stsb": "pearson",
    "afqmc": "roc_auc",
}
TEACHER = "cross-encoder/ms-marco-MiniLM-L6-v2"


@dataclass
class Row:
    data: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    seeds: int = 3
    rows: int | None = None  # of the training split
    split: str = "test"


def rows_of(table_name: str, spacy: str | None) -> list[Row]:
    paper = {"preset": "paper", "vectors": spacy}
    if table_name == "presets":
        return [
            Row(data, preset, options, 1 if data in ("quora", "snli") else 3, split=split)
            for data, split in (dict.fromkeys(METRICS, "test") | {"afqmc": "validation"}).items()
            for preset, options in (("paper", paper), ("compact", {"symmetric": data == "quora"}))
        ]
    if table_name == "distillation":
        return [
            Row(data, "distilled", {"from_model": "starter", "teacher": TEACHER, "epochs": 2})
            for data in ("trecqa", "wikiqa")
        ]
    if table_name == "transfer":
        starts = {"scratch": {}, "starter": {"from_model": "starter"}}
        return [
            Row(data, name, starts[name], rows=1000) for data in ("sick", "mrpc", "stsb") for name in starts
        ]
    if table_name == "models":
        variants = {"bimpm-paper": paper} | {
            name: {"model": name} for name in ("bimpm", "esim", "abcnn", "siagru")
        }
    else:
        changes: dict[str, dict[str, Any]] = {"whole": {}, "no-characters": {"char_hidden_size": 0}}
        changes |= {f"perspectives-{count}": {"num_perspectives": count} for count in (1, 5)}
        changes |= {f"no-{name}": {f"{name}_matching": False} for name in STRATEGIES}
        changes["one-direction"] = {"match_second": False}
        variants = {f"paper-{name}": paper | {"config": config} for name, config in changes.items()}
    return [
        Row("quora", name, each | {"epochs": 2}, 1, 40_000, "validation") for name, each in variants.items()
    ]


def run(row: Row, seed: int, args: Namespace) -> dict[str, float]:
    folder = args.output / "-".join(
        str(part) for part in (row.data, row.rows, row.name, seed) if part is not None
    )
    result = folder.with_suffix(".json")
    if not result.is_file():
        data = load_set(row.data, args.data, args.source)
        start = time.perf_counter()
        if not (folder / "config.json").is_file():
            bimpm_hf.train(
                subset(data, row.rows, seed) if row.rows else data,
                folder,
                seed=seed,
                resume=True,
                **row.options,
            )
        seconds = time.perf_counter() - start
        metrics = evaluate(bimpm_hf.Matcher(folder), data[row.split]).metrics
        result.write_text(json.dumps(metrics | {"seconds": seconds}))
    return json.loads(result.read_bytes())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["presets", "ablations", "models", "transfer", "distillation"])
    add_data_options(parser)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--spacy", help="the folder of spaCy's en_core_web_lg, for the paper preset")
    parser.add_argument(
        "--only", nargs="+", default=[], help="keep the rows with all these set and row names"
    )
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)
    transformers.logging.disable_progress_bar()

    rows = [row for row in rows_of(args.table, args.spacy) if set(args.only) <= {row.data, row.name}]
    if not args.spacy and any("vectors" in row.options for row in rows):
        parser.error("the paper preset needs --spacy")
    lines = [["set", "model", "split", "metric", "mean", "each seed", "seconds a run"]]
    for row in rows:
        results = [run(row, seed, args) for seed in range(row.seeds)]
        figures, seconds = ([each[key] for each in results] for key in (METRICS[row.data], "seconds"))
        each_seed = " ".join(f"{figure:.4f}" for figure in figures)
        lines.append(
            [
                row.data,
                row.name,
                row.split,
                METRICS[row.data],
                f"{mean(figures):.4f}",
                each_seed,
                f"{mean(seconds):.0f}",
            ]
        )
    print(table(lines))


if __name__ == "__main__":
    main()
