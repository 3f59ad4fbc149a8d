"""Time the models that a user chooses among, side by side, for docs/speed.md. Run it on an idle machine.

python benchmarks/choices.py --data FOLDER --compact MODEL --encoder MODEL --work FOLDER
"""

import logging
import os
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import torch
from peers import bi_encoder, cross_encoder, int8_cross_encoder
from sets import add_data_options, load_set, pairs_of
from timing import Job, race

from bimpm_hf import Matcher, export
from bimpm_hf.terminal import table

SLOW_PAIRS = 400  # for whatever runs a transformer on each
WORK = ("in bulk", "one at a time", "ranking 1,000 kept")


def jobs(args: Namespace, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Job]:
    folders = {"compact": args.compact, "on the encoder": args.encoder}
    for name, source in list(folders.items()):
        folders[f"{name}, int8"] = exported = args.work / name
        if not exported.is_dir():
            export(source, exported, int8=True)
    matchers = {name: Matcher(folder, "cpu") for name, folder in folders.items()}
    predictors = {name: matcher.predict for name, matcher in matchers.items()} | {
        "cross-encoder": cross_encoder(),
        "cross-encoder, int8": int8_cross_encoder(args.work),
        "bi-encoder": bi_encoder(),
    }
    found: dict[tuple[str, str], Job] = {}
    for name, predict in predictors.items():
        many = pairs if name.startswith("compact") else pairs[:SLOW_PAIRS]
        found[name, WORK[0]] = partial(predict, many), len(many)
        found[name, WORK[1]] = lambda predict=predict: [predict([pair]) for pair in pairs[:50]], 50
    candidates = [second for _, second in pairs[:1000]]
    for name, matcher in matchers.items():
        rank = partial(matcher.rank, candidates=candidates)
        rank("")
        found[name, WORK[2]] = lambda rank=rank: [rank(query) for query, _ in pairs[:4]], 4000
    return found


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_data_options(parser)
    for name in ("compact", "encoder"):
        parser.add_argument(f"--{name}", type=Path, required=True, help="trained on Quora")
    parser.add_argument("--work", type=Path, required=True, help="keeps the exports")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    logging.getLogger("bimpm_hf").setLevel(logging.ERROR)

    seen: set[str] = set()
    rows = pairs_of(load_set("quora", args.data, args.source)["test"])
    pairs = [pair for pair in rows if seen.isdisjoint(pair) and not seen.update(pair)]  # no sentence twice
    for threads in (1, 2):
        torch.set_num_threads(threads)
        rates = race(jobs(args, pairs))
        lines = [
            [name, *(f"{rates[name, work]:,.0f}" if (name, work) in rates else "" for work in WORK)]
            for name in dict.fromkeys(name for name, _ in rates)
        ]
        print(table([[f"Pairs/s, {threads} thread(s)", *WORK], *lines]), flush=True)


if __name__ == "__main__":
    main()
