"""Print the tables of docs/speed.md. Prepare once, then run on an idle machine.

python benchmarks/speed.py prepare --work FOLDER --data FOLDER --vectors SOURCE_OF_300_DIMENSIONS
python benchmarks/speed.py run --work FOLDER [--device cuda] [--only bulk rank]
"""

import logging
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import transformers
from sets import add_data_options, load_set
from speed_inputs import prepare
from speed_races import DEFAULTS, Races
from timing import Rates

from bimpm_hf.terminal import table

TITLES = {  # of the methods of `Races`
    "bulk": "Pairs/s in bulk",
    "single": "Pairs/s, one at a time",
    "rank": "Pairs/s, rank against 1,000 kept",
    "dedupe": "Texts/s, dedupe of 3,000",
    "command": "Pairs/s, bimpm predict of 100,000",
    "server": "Requests/s, served compact int8",
    "training": "Pairs/s in training",
    "memory": "Peak extra MB, 400 x 400 words",
}
ON_ANY_DEVICE = ["bulk", "single", "rank"]

Cell = tuple[str, str, int]  # the work, the contender and its threads


def comparisons() -> Iterator[tuple[str, Cell, Cell]]:
    for name in DEFAULTS:
        for work in ("bulk", "rank", "dedupe", "command", "single"):
            yield f"{name}, {work}: two threads / one", (work, name, 2), (work, name, 1)
    for work, ours, theirs in [
        *(
            ("bulk", name, f"port, batches of {size}")
            for name in ("paper", "paper, int8")
            for size in (64, 4)
        ),
        ("single", "paper, int8", "port"),
        ("bulk", "compact", "cross-encoder"),
        ("bulk", "compact, int8", "cross-encoder, int8"),
        ("bulk", "encoder", "cross-encoder"),
        ("training", "bimpm train", "port"),
        ("training", "bimpm train", "plain Trainer"),
    ]:
        yield f"{ours} / {theirs}, {work}", (work, ours, 1), (work, theirs, 1)
    yield "compact, int8: rank / bulk", ("rank", "compact, int8", 1), ("bulk", "compact, int8", 1)
    yield "encoder, rank / cross-encoder", ("rank", "encoder", 1), ("bulk", "cross-encoder", 1)
    yield (
        "compact, int8, 500,000 pairs: file / list",
        ("command", "compact, int8, 500,000 pairs", 2),
        ("command", "the same as a list", 2),
    )


def rate_table(title: str, rates: Rates) -> str:
    counts = sorted({threads for _, threads in rates})
    rows = [
        [name, *(shown(rates[name, threads]) if (name, threads) in rates else "" for threads in counts)]
        for name in dict.fromkeys(name for name, _ in rates)
    ]
    return table([[title, *(f"{threads} thread{'s' * (threads > 1)}" for threads in counts)], *rows])


def shown(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2f}"


def run(races: Races, works: list[str]) -> None:
    cells: dict[Cell, float] = {}
    for work in works:
        with redirect_stdout(sys.stderr):
            rates: Rates = getattr(races, work)()
        cells |= {(work, *key): rate for key, rate in rates.items()}
        print(rate_table(TITLES[work], rates), end="\n\n", flush=True)
    ratios = [[title, f"{cells[a] / cells[b]:.2f}"] for title, a, b in comparisons() if {a, b} <= set(cells)]
    if ratios:
        print(table([["Ratio", ""], *ratios]))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["prepare", "run"])
    parser.add_argument("--work", type=Path, required=True, help="keeps the models, exports and texts")
    add_data_options(parser)
    parser.add_argument("--vectors", help="to prepare: 300-d vectors, such as spaCy's en_core_web_lg")
    parser.add_argument("--device", default="cpu", help="on any other, only PyTorch models are timed")
    parser.add_argument("--only", nargs="+", choices=TITLES, help="these tables")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    logging.getLogger("bimpm_hf").setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    if args.step == "run":
        run(
            Races(args.work, args.device),
            args.only or (list(TITLES) if args.device == "cpu" else ON_ANY_DEVICE),
        )
    elif args.vectors:
        prepare(load_set("quora", args.data, args.source), args.vectors, args.work)
    else:
        parser.error("prepare needs --vectors")


if __name__ == "__main__":
    main()
