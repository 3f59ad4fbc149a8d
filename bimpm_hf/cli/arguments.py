"""The commands' arguments, and their names in messages."""

import ast
import os
import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..tables.options import ReadOptions
from ..terminal import printable
from ..training.options import TrainOptions

DATA = "a file, a folder of train/validation/test files, a save_to_disk folder, or a Hub data set id[:config]"
THRESHOLD = "the score from which the answer is the positive class"
FLAGS = {"from_model": "--from", "config": "--set", "groups": "--group"}  # others follow their keywords
SWITCHES = ("symmetric", "resume", "public", "int8")
OUTPUT = "a .csv, .tsv or .jsonl file (default: JSON Lines on standard output)"
FILE_OPTIONS = ("encoding", "delimiter", "quoting", "header", "sheet", "split")

Command = Callable[..., Callable[..., Any]]  # makes a command, and gives its `add_argument`


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="bimpm", description="Train and run models that say how two texts relate.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(
        kind: str, name: str, about: str, *option_classes: Any, model: bool = True
    ) -> Callable[..., Any]:
        added = commands.add_parser(name, help=about, description=about)
        added.set_defaults(kind=kind)
        if model:
            added.add_argument("model", help="a model's folder, an exported folder, a Hub id, or starter")
            added.add_argument("--device", help="such as cpu or cuda (default: a GPU if there is one)")
            added.add_argument("--revision", help="the model's branch, tag or commit on the Hub")
        for option_class in option_classes:
            group = added.add_argument_group(
                "reading the data" if option_class is ReadOptions else "training"
            )
            for field in (field for field in fields(option_class) if field.metadata):
                group.add_argument(flag(field.name), dest=field.name, default=field.default, **field.metadata)
        return added.add_argument

    add_pair_commands(partial(command, "pair"))
    add_collection_commands(partial(command, "collection"))
    return parser


def add_pair_commands(command: Command) -> None:
    add = command(
        "train", "Train a model and print its validation metrics.", TrainOptions, ReadOptions, model=False
    )
    add("data", help=DATA)
    add("--output", required=True, help="a new or empty folder for the model")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a config value, such as num_perspectives=10",
    )

    add = command(
        "evaluate", "Measure a model on labelled pairs, or its search on groups or matches.", ReadOptions
    )
    add("data", help=DATA)
    add(
        "--collection",
        metavar="FILE",
        help="the texts to search (default: a folder's training split, or DATA's own)",
    )
    add("--threshold", type=float, help=f"{THRESHOLD}, or a search gives a hit")
    add("--json", action="store_true", help="print the metrics as one flat object")

    add = command("predict", "Score pairs, keeping their order and other columns.", ReadOptions)
    add("data", nargs="?", help=f"{DATA}; - is standard input")
    add("--pair", nargs=2, action="append", metavar="TEXT", help="a pair to score, in place of DATA")
    add("--threshold", type=float, help=THRESHOLD)
    add("--output", help=OUTPUT)

    add = command("rank", "Sort candidates by how well they fit a query.")
    add("query")
    add("candidates", help="a text file with one candidate a line; - is standard input")
    add("--top-k", type=int, help="how many to keep (default: all)")
    add("--label", help="the class to rank by, if the model has more than two")
    add("--encoding", help="the file's encoding")
    add("--output", help=OUTPUT)

    add = command("explain", "Show why a pair got its score.")
    add("text")
    add("text_pair")
    add("--label", help="the class to explain (default: the positive one of two, else the likeliest)")
    add("--json", action="store_true", help="print plain data")
    add("--output", type=Path, help="also write this HTML page")

    add = command("export", "Write a model as ONNX, and check the result.")
    add("--output", required=True, help="a new or empty folder")
    add("--int8", action="store_true", help="smaller and faster, with slightly different scores")

    command(
        "inspect",
        "Show how data is read: columns, labels, lengths and dropped rows.",
        ReadOptions,
        model=False,
    )("data", help=DATA)


def add_collection_commands(command: Command) -> None:
    search = command("search", "Find each query's best rows in a collection, or link two tables.")
    dedupe = command("dedupe", "Group a collection's duplicates. Every row is kept.")
    index = command("index", "Save a collection with its model, to search or extend later.")
    for add in (search, dedupe, index):
        add("collection", help="a file of texts or records, or a saved index; - is standard input")
        add("--columns", help="the column of text, or a record's fields joined by + (default: found)")
        add("--label", help="the class that means a match, if the model has more than two")
        for field in (field for field in fields(ReadOptions) if field.name in FILE_OPTIONS):
            add(flag(field.name), **field.metadata)
    for add in (search, dedupe):
        add(
            "--threshold",
            type=float,
            help="the lowest score of a match (default: a search's fitted one, or 0.5)",
        )
        add("--output", help=OUTPUT)
        add(
            "--review", metavar="FILE", help="also write the 200 pairs most worth labelling to this .csv file"
        )
    for add in (search, index):
        add(
            "--group",
            metavar="COLUMN",
            help="rows with the same value there, such as an intent, are one answer",
        )
    search("queries", help="a file of texts or records; - is standard input")
    search("--query-columns", help="as --columns, for the queries (default: those of the collection)")
    for field in (field for field in fields(ReadOptions) if field.name in FILE_OPTIONS):
        search(
            flag(f"query_{field.name}"),
            **field.metadata | {"help": f"as {flag(field.name)}, for the queries"},
        )
    search("--top-k", type=int, default=5, help="the most hits for a query (default: 5)")
    search("--one-to-one", action="store_true", help="one hit a query at the most, and no row used twice")
    index("--output", required=True, help="a new or empty folder")
    index("--add", action="store_true", help="add the rows to the index that is in --output")


def given(args: Namespace, option_class: Any) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name) for field in fields(option_class) if field.metadata}
    return {name: value for name, value in values.items() if value is not None}


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def flag(keyword: str) -> str:
    return FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def with_flags(message: str) -> str:
    """The library's messages name keywords, such as `header=False`. Here they are `--header no`."""

    def as_flag(match: re.Match[str]) -> str:
        keyword, value = match.groups()
        if not value or keyword in SWITCHES:
            return flag(keyword)
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value)
        typed = ("yes" if value else "no") if isinstance(value, bool) else str(value)
        return f"{flag(keyword)} {shlex.quote(typed)}"

    return "\n".join(map(printable, re.sub(r"`(\w+)=([^`]*)`", as_flag, message).split("\n")))
