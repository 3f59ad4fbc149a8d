"""What speed.py times. Each method of `Races` gives the rates of one kind of work."""

import csv
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset
from peers import Predict, bi_encoder, cross_encoder, int8_cross_encoder
from port import build_port, port_batches
from speed_inputs import EXPORTS, FILE_PAIRS, MODELS, Pairs, folder_of
from timing import Rates, Round, race_on_threads

from bimpm_hf import BiMPMForSequenceClassification, BiMPMTokenizer, Index, Matcher

HERE = Path(__file__).parent
PORT_WORDS = 30_000
BULK, SLOW_BULK = 8_000, 320  # pairs a round; the second where a transformer reads them on a CPU
SINGLE, SLOW_SINGLE = 300, 30
CANDIDATES, QUERIES = 1_000, 5
DEDUPED_PAIRS = 1_500
CLIENTS, REQUESTS = 4, 300
DEFAULTS = ("compact", "compact, int8")  # for the work that takes long


class Races:
    """Each round reads new pairs, so no contender gains from having met a text before."""

    def __init__(self, work: Path, device: str) -> None:
        self.work, self.device, self.on_cpu = work, device, device == "cpu"
        inputs = json.loads((work / "inputs.json").read_bytes())
        self.vectors, self.pairs = inputs["vectors"], [tuple(pair) for pair in inputs["pairs"]]
        self.threads = (1, 2) if self.on_cpu else (2,)
        self.ours = sorted([*MODELS, *EXPORTS], key=str.lower) if self.on_cpu else list(MODELS)
        self.peers = ["cross-encoder", "bi-encoder", *["cross-encoder, int8", "pipeline"] * self.on_cpu]

    @cache  # noqa: B019
    def matcher(self, name: str, threads: int) -> Matcher:
        torch.set_num_threads(threads)
        return Matcher(folder_of(self.work, name), self.device)

    @cache  # noqa: B019
    def predictor(self, name: str, threads: int) -> Predict:
        torch.set_num_threads(threads)
        peers = {
            "cross-encoder": partial(cross_encoder, self.device),
            "bi-encoder": partial(bi_encoder, self.device),
            "cross-encoder, int8": partial(int8_cross_encoder, self.work),
            "pipeline": self.pipeline,
        }
        predict = peers[name]() if name in peers else self.matcher(name, threads).predict
        predict(self.pairs[-8:])  # what only a first call costs
        return predict

    def pipeline(self) -> Predict:
        classify = transformers.pipeline("text-classification", str(self.work / "paper"), device="cpu")
        return lambda pairs: classify([{"text": a, "text_pair": b} for a, b in pairs], batch_size=256)

    def some_pairs(self, count: int, number: int) -> Pairs:
        return self.pairs[count * number : count * (number + 1)]

    def bulk(self) -> Rates:
        def run(predict: Predict, count: int, number: int) -> int:
            predict(self.some_pairs(count, number))
            return count

        def count_for(name: str) -> int:
            if "encoder" in name:
                return SLOW_BULK if self.on_cpu else BULK // 2
            return BULK // 10 if name == "pipeline" else BULK

        jobs: dict[tuple[str, int], Round] = {
            (name, threads): partial(run, self.predictor(name, threads), count_for(name))
            for name in self.ours + self.peers
            for threads in self.threads
        }
        for size, every in ((64, 16), (4, 32)):  # its large tensors make small batches the faster
            jobs |= self.port_jobs(f"port, batches of {size}", self.some_pairs(BULK, 0), size, every)
        return race_on_threads(jobs)

    def single(self) -> Rates:
        def run(predict: Predict, count: int, number: int) -> int:
            return len(
                [predict([pair]) for pair in self.some_pairs(SINGLE, 2 * BULK // SINGLE + 1 + number)[:count]]
            )

        jobs = {
            (name, threads): partial(
                run,
                self.predictor(name, threads),
                SINGLE if name in EXPORTS and "encoder" not in name else SLOW_SINGLE,
            )
            for name in self.ours + self.peers
            for threads in self.threads
        }
        jobs |= self.port_jobs("port", self.some_pairs(SINGLE, 2 * BULK // SINGLE + 1), 1, every=4)
        return race_on_threads(jobs, rounds=3)

    def rank(self) -> Rates:
        """The better round is the one in which the candidates are kept."""
        candidates = [second for _, second in self.pairs[-CANDIDATES:]]

        def run(matcher: Matcher, number: int) -> int:
            return sum(len(matcher.rank(query, candidates)) for query, _ in self.some_pairs(QUERIES, number))

        names = [name for name in self.ours if not name.endswith("ONNX")]
        return race_on_threads(
            {(name, n): partial(run, self.matcher(name, n)) for name in names for n in self.threads}, 3
        )

    def dedupe(self) -> Rates:
        def run(matcher: Matcher, number: int) -> int:
            texts = [text for pair in self.some_pairs(DEDUPED_PAIRS, number) for text in pair]
            Index(texts, matcher).duplicates(threshold=0.9)
            return len(texts)

        return race_on_threads(
            {(name, n): partial(run, self.matcher(name, n)) for name in DEFAULTS for n in self.threads}
        )

    def command(self) -> Rates:
        """`bimpm predict` from file to file, with its start."""

        def run(name: str, size: str, number: int) -> int:
            files = self.work / f"{size}.csv", "--output", self.work / "scores.csv"
            python("-m", "bimpm_hf", "predict", folder_of(self.work, name), *files, "--device=cpu")
            return FILE_PAIRS[size]

        with (self.work / "large.csv").open(newline="", encoding="utf-8") as file:
            large = list(csv.reader(file))[1:]
        exported = DEFAULTS[1]
        jobs: dict[tuple[str, int], Round] = {
            (f"{name}, one pair", 2): partial(run, name, "one") for name in DEFAULTS
        }
        jobs |= {(name, n): partial(run, name, "medium") for name in DEFAULTS for n in self.threads}
        jobs[f"{exported}, 500,000 pairs", 2] = partial(run, exported, "large")
        jobs["the same as a list", 2] = lambda _: len(Matcher(folder_of(self.work, exported)).predict(large))
        return race_on_threads(jobs, rounds=1)

    def server(self) -> Rates:
        """examples/serve.py, with its clients on the same cores."""
        torch.set_num_threads(2)
        script, folder = HERE.parent / "examples" / "serve.py", folder_of(self.work, DEFAULTS[1])
        command = [sys.executable, str(script), str(folder), "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as server:
            try:
                lines = (re.search(r"127.0.0.1:(\d+)", line) for line in server.stderr or ())
                port = int(next(filter(None, lines))[1])
                pairs = [{"inputs": pair} for pair in self.pairs[: CLIENTS * REQUESTS]]
                lists = [
                    {"query": own[0][0], "texts": [text for _, text in own]}
                    for own in (self.some_pairs(32, number) for number in range(REQUESTS))
                ]
                jobs = {
                    ("/predict, one pair", 2): lambda _: post_all(port, "/predict", pairs),
                    ("/rerank, 32 texts", 2): lambda _: post_all(port, "/rerank", lists),
                }
                return race_on_threads(jobs)
            finally:
                server.terminate()

    def training(self) -> Rates:
        """The paper's model, in batches of 64."""
        torch.set_num_threads(1)
        rows = Dataset.from_list([*map(json.loads, (self.work / "train.jsonl").read_text().splitlines())])
        pairs = list(zip(rows["text"], rows["text_pair"], strict=True))
        with tempfile.TemporaryDirectory() as output:
            options = (
                "--preset=paper",
                f"--vectors={self.vectors}",
                "--epochs=1",
                "--batch-size=64",
                "--device=cpu",
            )
            log = python("-m", "bimpm_hf", "train", self.work / "train.jsonl", "--output", output, *options)
            own = float(re.findall(r"([\d,]+) pairs/s", log.stderr)[-1].replace(",", ""))
            jobs = {
                ("port", 1): self.port_jobs("port", pairs, 64, every=8, train=True)["port", 1],
                ("plain Trainer", 1): self.plain_trainer(rows.take(len(rows) // 5), output),
            }
            return {("bimpm train", 1): own} | race_on_threads(jobs, rounds=1)

    def memory(self) -> Rates:
        return {(side, 2): float(python(HERE / "memory.py", side).stdout) for side in ("ours", "port")}

    def plain_trainer(self, rows: Dataset, output: str) -> Round:
        settings: dict[str, Any] = {"save_strategy": "no", "use_cpu": True, "disable_tqdm": True}
        args = transformers.TrainingArguments(
            output, per_device_train_batch_size=64, num_train_epochs=1, **settings
        )
        tokenizer = BiMPMTokenizer.from_pretrained(self.work / "paper")
        data = rows.map(lambda row: tokenizer(row["text"], row["text_pair"]), batched=True)
        model = BiMPMForSequenceClassification.from_pretrained(self.work / "paper")
        trainer = transformers.Trainer(model, args, train_dataset=data, processing_class=tokenizer)
        return lambda _: trainer.train() and len(rows)

    def port_jobs(
        self, name: str, pairs: Pairs, size: int, every: int, train: bool = False
    ) -> dict[tuple[str, int], Round]:
        """The port on one in `every` of its batches, evenly spread from the shortest to the longest."""
        if not self.on_cpu:
            return {}
        tokenizer, port = BiMPMTokenizer.from_pretrained(self.work / "paper"), build_port(PORT_WORDS)
        words = [[len(set(tokenizer(text).word_ids())) - 1 for text in pair] for pair in pairs]
        batches = port_batches(words, size, PORT_WORDS)
        batches.sort(key=lambda batch: sum(ids.shape[1] for ids in batch.values()))
        sample = batches[every // 2 :: every]
        sampled, whole = (
            sum(ids.numel() for batch in some for ids in batch.values()) for some in (sample, batches)
        )
        optimizer = torch.optim.Adam(port.train(train).parameters())

        def run(number: int) -> float:
            for batch in sample:
                with torch.inference_mode(not train):
                    logits = port(batch)
                if train:
                    torch.nn.functional.cross_entropy(logits, torch.arange(len(logits)) % 2).backward()
                    optimizer.step()
                    optimizer.zero_grad()
            return len(pairs) * sampled / whole  # the sample's share of all the words

        return {(name, threads): run for threads in self.threads}


def post_all(port: int, route: str, bodies: list[Any]) -> int:
    def client(own: list[Any]) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        for body in own:
            connection.request("POST", route, json.dumps(body).encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.read() and response.status == 200
        connection.close()

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, [bodies[start::CLIENTS] for start in range(CLIENTS)]))
    return len(bodies)


def environment() -> dict[str, str]:
    return os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}


def python(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=environment())
