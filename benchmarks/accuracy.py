"""Reproduce a table of docs/accuracy.md. Finished runs are kept in --output, and interrupted ones resume.

python benchmarks/accuracy.py TABLE --data FOLDER --output FOLDER [--spacy FOLDER] [--only WORD ...]

`models` and `ablations` end by timing their models, on one thread; leave the machine idle for that.
"""

import json
import logging
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from plot import plot_models
from sets import add_data_options, load_set, misspelt, pairs_of, subset
from timing import race

import bimpm_hf
from bimpm_hf.architectures import ARCHITECTURES
from bimpm_hf.models.configuration_bimpm import STRATEGIES
from bimpm_hf.terminal import table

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
RECORD_SETS = ("abt-buy", "walmart-amazon", "dblp-acm")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
Options = dict[str, Any]  # of `bimpm_hf.train`


@dataclass
class Row:
    data: str
    name: str
    options: Options = field(default_factory=dict)
    seeds: int = 3
    rows: int | None = None  # of the training split
    split: str = "test"
    measures: tuple[str, ...] = ()  # beside the set's own

    def folder(self, output: Path, seed: int) -> Path:
        return output / "-".join(
            str(part) for part in (self.data, self.rows, self.name, seed) if part is not None
        )


def preset_rows(paper: Options) -> Iterator[Row]:
    for data in METRICS:
        seeds = 1 if data in ("quora", "snli") else 3
        split = "validation" if data == "afqmc" else "test"
        yield Row(data, "paper", paper, seeds, split=split)
        for name in ("compact", "accurate"):
            yield Row(data, name, {"preset": name, "symmetric": data == "quora"}, seeds, split=split)


def short_run(name: str, options: Options) -> Row:
    return Row("quora", name, options | {"epochs": 2}, seeds=1, rows=40_000, split="validation")


def ablation_rows(paper: Options) -> Iterator[Row]:
    changes: dict[str, Options] = {"bimpm-paper": {}, "no-characters": {"char_hidden_size": 0}}
    changes |= {f"perspectives-{count}": {"num_perspectives": count} for count in (1, 5)}
    changes |= {f"no-{name}": {f"{name}_matching": False} for name in STRATEGIES}
    changes["one-direction"] = {"match_second": False}
    for name, config in changes.items():
        yield short_run(name, paper | {"config": config})


def model_rows(paper: Options) -> Iterator[Row]:
    for name in ARCHITECTURES:
        yield short_run(f"{name}-compact", {"model": name})
    yield short_run("bimpm-no-word-features", {"config": {"word_features": False}})
    yield short_run("bimpm-accurate", {"preset": "accurate"})
    yield short_run("bimpm-paper", paper)
    published_esim = {"model": "esim", "config": {"hidden_size": 300, "char_hidden_size": 0}}
    yield short_run("esim-300", paper | published_esim)


def spelling_rows(paper: Options) -> Iterator[Row]:
    for data in RECORD_SETS:
        yield Row(data, "compact")
    yield replace(short_run("bimpm-compact", {}), seeds=3, measures=("accuracy with a typo",))


def transfer_rows(paper: Options) -> Iterator[Row]:
    for data in ("sick", "mrpc", "stsb"):
        yield Row(data, "scratch", rows=1000)
        yield Row(data, "starter", {"from_model": "starter"}, rows=1000)


def encoder_rows(paper: Options) -> Iterator[Row]:
    for data in ("wikiqa", "trecqa", "mrpc", "sick", "stsb"):
        yield Row(data, "encoder", {"encoder": ENCODER})
    yield Row("quora", "encoder", {"encoder": ENCODER, "symmetric": True}, seeds=1)
    for data in ("sick", "mrpc", "stsb"):
        yield Row(data, "encoder-small", {"encoder": ENCODER}, rows=1000)
    yield Row("afqmc", "multilingual", {"encoder": MULTILINGUAL}, seeds=1, split="validation")
    yield Row("stsb", "multilingual", {"encoder": MULTILINGUAL}, seeds=1)


TABLES = {
    "presets": preset_rows,
    "ablations": ablation_rows,
    "models": model_rows,
    "spelling": spelling_rows,
    "transfer": transfer_rows,
    "encoder": encoder_rows,
}


def run(row: Row, seed: int, args: Namespace) -> dict[str, float]:
    folder = row.folder(args.output, seed)
    result = folder.with_suffix(".json")
    if not result.is_file():
        data = load_set(row.data, args.data, args.source)
        if row.split not in data or "label" not in data[row.split].features:
            raise SystemExit(f"This copy of {row.data} has no labelled {row.split} split; give another.")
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
        is_records = row.data in RECORD_SETS
        threshold = bimpm_hf.evaluate(folder, data["validation"])["best_threshold"] if is_records else None
        metrics = bimpm_hf.evaluate(folder, data[row.split], threshold=threshold)
        if row.data == "quora" and row.rows:
            metrics["accuracy with a typo"] = bimpm_hf.evaluate(folder, misspelt(data[row.split]))["accuracy"]
        result.write_text(json.dumps(metrics | {"seconds": seconds}))
    return json.loads(result.read_bytes())


def pairs_per_second(rows: list[Row], args: Namespace) -> dict[str, float]:
    """Of `Matcher.predict` on Quora's validation pairs."""
    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    pairs = pairs_of(load_set("quora", args.data, args.source)["validation"])
    matchers = {row.name: bimpm_hf.Matcher(row.folder(args.output, 0), "cpu") for row in rows}
    return race({name: (partial(each.predict, pairs), len(pairs)) for name, each in matchers.items()})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    add_data_options(parser)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--spacy", help="the folder of spaCy's en_core_web_lg, for the paper preset")
    parser.add_argument(
        "--only", nargs="+", default=[], help="keep the rows with all these set and row names"
    )
    parser.add_argument("--seeds", type=int, default=3, help="the most runs of a row")
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)

    paper = {"preset": "paper", "vectors": args.spacy}
    rows = [row for row in TABLES[args.table](paper) if set(args.only) <= {row.data, row.name}]
    if not args.spacy and any("vectors" in row.options for row in rows):
        parser.error("the paper preset needs --spacy")
    results = [[run(row, seed, args) for seed in range(min(row.seeds, args.seeds))] for row in rows]
    lines = [
        (row, measure, runs)
        for row, runs in zip(rows, results, strict=True)
        for measure in (METRICS.get(row.data, "f1"), *row.measures)
    ]
    figures = [[each[measure] for each in runs] for _, measure, runs in lines]
    columns = {
        "set": [row.data for row, _, _ in lines],
        "model": [row.name for row, _, _ in lines],
        "measure": [f"{row.split} {measure}" for row, measure, _ in lines],
        "mean": [f"{mean(seeds):.4f}" for seeds in figures],
        "each seed": [" ".join(f"{figure:.4f}" for figure in seeds) for seeds in figures],
        "seconds a run": [f"{mean(each['seconds'] for each in runs):.0f}" for _, _, runs in lines],
    }
    if args.table in ("models", "ablations"):
        speeds = pairs_per_second(rows, args)
        columns["ROC AUC"] = [f"{runs[0]['roc_auc']:.4f}" for runs in results]
        columns["pairs/s"] = [f"{speed:,.0f}" for speed in speeds.values()]
        if args.table == "models":
            plot_models(speeds, [seeds[0] for seeds in figures], args.output / "models.svg")
    print(table([list(columns), *map(list, zip(*columns.values(), strict=True))]))


if __name__ == "__main__":
    main()
