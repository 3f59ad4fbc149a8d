"""Print the tables of docs/speed.md. Run it on an idle machine.

python benchmarks/speed.py --data FOLDER --vectors SOURCE_OF_300_DIMENSIONS --work FOLDER
"""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset, DatasetDict
from peers import bi_encoder, cross_encoder, int8_cross_encoder
from port import build_port, port_batches
from sets import add_data_options, load_set, pairs_of, subset
from timing import Job, race

from bimpm_hf import BiMPMForSequenceClassification, BiMPMTokenizer, Matcher, export, new_model
from bimpm_hf.terminal import table

SETS = ("quora", "wikiqa")
PORT_WORDS = 30_000


class Bench:
    def __init__(self, data: dict[str, DatasetDict], vectors: str, work: Path) -> None:
        self.data, self.vectors, self.work = data, vectors, work
        self.paper = work / "paper"
        if not self.paper.is_dir():  # speed does not depend on the weights, so they stay untrained
            for part in new_model(data["quora"], vectors, preset="paper"):
                part.save_pretrained(self.paper)
        for name, source, int8 in (
            ("float32", self.paper, False),
            ("int8", self.paper, True),
            ("starter", "starter", True),
        ):
            if not (work / name).is_dir():
                export(source, work / name, int8)
        self.tokenizer, self.port = BiMPMTokenizer.from_pretrained(self.paper), build_port(PORT_WORDS)

    def port_job(self, pairs: list[tuple[str, str]], size: int, every: int, train: bool = False) -> Job:
        """The port on one in `every` of its batches."""
        words = [[len(set(self.tokenizer(text).word_ids())) - 1 for text in pair] for pair in pairs]
        batches = port_batches(words, size, PORT_WORDS)
        batches = [
            batches[index]
            for index in torch.randperm(len(batches), generator=torch.Generator().manual_seed(0))
        ]
        sample, optimizer = batches[: max(len(batches) // every, 1)], torch.optim.Adam(self.port.parameters())

        def run() -> None:
            for batch in sample:
                with torch.inference_mode(not train):
                    logits = self.port.train(train)(batch)
                if train:
                    torch.nn.functional.cross_entropy(logits, torch.arange(len(logits)) % 2).backward()
                    optimizer.step()
                    optimizer.zero_grad()

        # The sample stands for as many pairs as its share of all the words.
        sizes = [sum(ids.numel() for ids in batch.values()) for batch in batches]
        return run, round(len(pairs) * sum(sizes[: len(sample)]) / sum(sizes))

    def predictors(self) -> dict[str, Callable[[Any], object]]:
        classify = transformers.pipeline("text-classification", str(self.paper), device="cpu")
        folders = {
            "Matcher": self.paper,
            "Matcher, ONNX": self.work / "float32",
            "Matcher, int8": self.work / "int8",
        }
        folders |= {"starter": "starter", "starter, int8": self.work / "starter"}
        return {name: Matcher(folder, "cpu").predict for name, folder in folders.items()} | {
            "pipeline": lambda pairs: classify(
                [{"text": a, "text_pair": b} for a, b in pairs], batch_size=256
            ),
            "MiniLM": cross_encoder(),
            "MiniLM bi-encoder": bi_encoder(),
            "MiniLM, int8": int8_cross_encoder(self.work),
        }

    def prediction(self, name: str, predictors: dict[str, Any], single: bool) -> dict[str, float]:
        pairs = pairs_of(self.data[name]["test"])
        if single:
            pairs = pairs[:: max(len(pairs) // 100, 1)]
            jobs = {
                key: (lambda run=run: [run([p]) for p in pairs], len(pairs))
                for key, run in predictors.items()
            }
            return race({"port": self.port_job(pairs, 1, 1)} | jobs)
        samples = {
            key: pairs[:: 24 if "MiniLM" in key else 6 if key == "pipeline" else 1] for key in predictors
        }
        jobs = {key: (lambda key=key: predictors[key](samples[key]), len(samples[key])) for key in predictors}
        return race({"port": self.port_job(pairs, 64, 12)} | jobs)

    def ranking(self) -> dict[str, float]:
        pairs, matcher = pairs_of(self.data["wikiqa"]["test"]), Matcher(self.paper, "cpu")
        queries, candidates = (
            list(dict.fromkeys(side))[:count]
            for side, count in zip(zip(*pairs, strict=True), (10, 1000), strict=True)
        )
        crossed = [[(query, candidate) for candidate in candidates] for query in queries]
        jobs = {
            "rank": lambda: [matcher.rank(query, candidates) for query in queries],
            "predict, a call a query": lambda: [matcher.predict(pairs) for pairs in crossed],
            "predict, one call": lambda: matcher.predict([pair for pairs in crossed for pair in pairs]),
        }
        return race({name: (job, len(queries) * len(candidates)) for name, job in jobs.items()})

    def training(self, name: str) -> dict[str, float]:
        rows = subset(self.data[name], 6400)["train"].select_columns(["text", "text_pair", "label"])
        rates = race({"port": self.port_job(pairs_of(rows), 64, 3, train=True)}, rounds=1)
        rows.to_json(self.work / "train.jsonl")
        shutil.rmtree(self.work / "trained", ignore_errors=True)
        options = [
            "--preset=paper",
            f"--vectors={self.vectors}",
            "--epochs=1",
            "--task=classes",
            "--device=cpu",
        ]
        log = self.command("train", self.work / "train.jsonl", "--output", self.work / "trained", *options)
        rates["bimpm train"] = float(re.findall(r"([\d,]+) pairs/s", log)[-1].replace(",", ""))
        return rates | race({"plain Trainer": self.plain_trainer(rows.take(len(rows) // 5))}, rounds=1)

    def plain_trainer(self, rows: Dataset) -> Job:
        args = transformers.TrainingArguments(
            str(self.work / "plain"),
            per_device_train_batch_size=64,
            num_train_epochs=1,
            save_strategy="no",
            use_cpu=True,
            disable_tqdm=True,
        )
        data = rows.map(lambda row: self.tokenizer(row["text"], row["text_pair"]), batched=True)
        model = BiMPMForSequenceClassification.from_pretrained(self.paper)
        return transformers.Trainer(
            model, args, train_dataset=data, processing_class=self.tokenizer
        ).train, len(rows)

    def command_line(self, name: str) -> dict[str, float]:
        rows = self.data[name]["train"].select_columns(["text", "text_pair"])
        rows = rows.take(min(len(rows), 20_000))
        rows.to_csv(self.work / "pairs.csv")
        arguments = ("predict", self.paper, self.work / "pairs.csv", "--output", self.work / "scores.csv")
        return race({"bimpm predict, with start-up": (lambda: self.command(*arguments), len(rows))}, rounds=1)

    def command(self, *arguments: object) -> str:
        return python("-m", "bimpm_hf", *arguments).stderr


def python(*arguments: object) -> subprocess.CompletedProcess[str]:
    threads = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True, env=threads
    )


def rate_table(title: str, columns: dict[str, dict[str, float]]) -> str:
    names = dict.fromkeys(name for rates in columns.values() for name in rates)
    rows = [
        [name, *(f"{rates[name]:,.0f}" if name in rates else "" for rates in columns.values())]
        for name in names
    ]
    return table([[title, *columns], *rows])


def ratio_table(results: dict[str, Any]) -> str:
    def ratios(part: str, ours: str, theirs: str, columns: Sequence[str] = SETS) -> list[str]:
        return [f"{results[part][column][ours] / results[part][column][theirs]:.2f}" for column in columns]

    return table(
        [
            ["Ratio, one thread", *SETS],
            ["Matcher / port", *ratios("bulk", "Matcher", "port")],
            ["int8 / port", *ratios("bulk", "Matcher, int8", "port")],
            ["int8 / port, one pair at a time", *ratios("single", "Matcher, int8", "port")],
            ["bimpm train / port", *ratios("training", "bimpm train", "port")],
            ["starter / MiniLM", *ratios("bulk", "starter", "MiniLM")],
            ["starter / MiniLM, both int8", *ratios("bulk", "starter, int8", "MiniLM, int8")],
            ["rank / predict", "", *ratios("ranking", "rank", "predict, a call a query", ["wikiqa"])],
            ["memory / port's", *ratios("memory", "ours", "port", ["400 x 400"]), ""],
        ]
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_data_options(parser)
    parser.add_argument("--vectors", required=True, help="300-d vectors, such as spaCy's en_core_web_lg")
    parser.add_argument("--work", type=Path, required=True, help="keeps the models and their exports")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    logging.getLogger("bimpm_hf").setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()

    results: dict[str, dict[str, Any]] = {"bulk": {}, "single": {}, "training": {}}
    with redirect_stdout(sys.stderr):
        bench = Bench(
            {name: load_set(name, args.data, args.source) for name in SETS}, args.vectors, args.work
        )
        for threads in (1, 2):
            torch.set_num_threads(threads)
            predictors = bench.predictors()
            for name in SETS:
                column = name + ", 2 threads" * (threads == 2)
                results["bulk"][column] = bench.prediction(
                    name, predictors, single=False
                ) | bench.command_line(name)
                results["single"][column] = bench.prediction(name, predictors, single=True)
                results["training"][column] = bench.training(name)
                print(json.dumps(results))
        torch.set_num_threads(1)
        results["ranking"] = {"wikiqa": bench.ranking()}
        script = Path(__file__).with_name("memory.py")
        results["memory"] = {
            "400 x 400": {side: float(python(script, side).stdout) for side in ("ours", "port")}
        }
    titles = {
        "bulk": "Pairs/s in bulk",
        "single": "Pairs/s, one at a time",
        "training": "Pairs/s in training",
    }
    titles |= {"ranking": "Pairs/s, 10 queries x 1,000", "memory": "Peak extra MB"}
    print(
        ratio_table(results),
        *(rate_table(title, results[part]) for part, title in titles.items()),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
