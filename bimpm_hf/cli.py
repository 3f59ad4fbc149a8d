"""The `bimpm` command: arguments in, one library call, output."""

import ast
import io
import json
import logging
import os
import re
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import bimpm_hf

from .errors import InputError
from .files import staged
from .pairs.inspection import describe_pairs
from .pairs.streaming import open_pairs
from .runtime.predictions import with_predictions
from .tables.opening import read_texts
from .tables.options import ReadOptions
from .tables.writing import UTF8, write_rows
from .terminal import printable
from .training.options import TrainOptions

logger = logging.getLogger(__name__)

DATA = "a file, a folder of train/validation/test files, a save_to_disk folder, or a Hub data set id[:config]"
THRESHOLD = "the score from which the answer is the positive class"
FLAGS = {"from_model": "--from", "config": "--set"}  # the others are spelled as their keywords
SWITCHES = ("symmetric", "resume", "public", "int8")


def run_train(args: Namespace) -> None:
    """Train a model and print its validation metrics."""
    options = given(args, ReadOptions) | given(args, TrainOptions)
    metrics = bimpm_hf.train(args.data, args.output, config=dict(map(config_value, args.set)), **options)
    if is_first_process():
        print(json.dumps(metrics))


def run_evaluate(args: Namespace) -> None:
    """Measure a model on labelled pairs."""
    result = bimpm_hf.evaluate(matcher(args), args.data, threshold=args.threshold, **given(args, ReadOptions))
    print(json.dumps(result) if args.json else result.report())


def run_predict(args: Namespace) -> None:
    """Score pairs, keeping their order and other columns."""
    if (args.data is None) == (args.pair is None):
        raise InputError("Expected either DATA or --pair TEXT TEXT; give one of them.")
    model = matcher(args)
    if args.pair:
        typed = [(text, text_pair, (text, text_pair)) for text, text_pair in args.pair]
        write_rows(args.output, *with_predictions(model, ["text", "text_pair"], typed, args.threshold))
        return
    with open_pairs(args.data, ReadOptions(**given(args, ReadOptions), fields=model.fields)) as rows:
        refuse_overwriting(rows.paths, args.output)
        logger.info("Scoring %s.", rows.origin)
        write_rows(args.output, *with_predictions(model, rows.names, rows, args.threshold))


def run_rank(args: Namespace) -> None:
    """Sort candidates by how well they fit a query."""
    refuse_overwriting([Path(args.candidates).expanduser()], args.output)
    lines = read_texts(args.candidates, args.encoding)
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    ranked = matcher(args).rank(args.query, [lines[each] for each in numbers], args.top_k, True, args.label)
    rows = ([numbers[hit["corpus_id"]], hit["score"], hit["text"]] for hit in ranked)
    write_rows(args.output, ["corpus_id", "score", "text"], rows)


def run_explain(args: Namespace) -> None:
    """Show why a pair got its score."""
    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {args.output}; name a file that ends in .html.")
    explanation = matcher(args).explain(args.text, args.text_pair, args.label)
    if args.output:
        with staged(args.output) as unfinished:
            unfinished.write_text(explanation.to_html(), encoding="utf-8")
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(json.dumps(explanation.to_dict()) if args.json else explanation.to_text(colour))


def run_export(args: Namespace) -> None:
    """Write a model as ONNX, and check the result."""
    error = bimpm_hf.export(args.model, args.output, args.int8, args.revision)
    logger.info("Exported to %s. Nine in ten logits are within %.1g of PyTorch's.", args.output, error)


def run_inspect(args: Namespace) -> None:
    """Show how data is read: columns, labels, lengths and dropped rows."""
    print(describe_pairs(args.data, ReadOptions(**given(args, ReadOptions))))


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="bimpm", description="Train and run models that say how two sentences relate."
    )
    parser.add_argument("--version", action="version", version=bimpm_hf.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[[Namespace], None], *option_classes: Any, model: bool = True
    ) -> Callable[..., Any]:
        added = commands.add_parser(
            run.__name__.removeprefix("run_"), help=run.__doc__, description=run.__doc__
        )
        added.set_defaults(run=run)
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

    add = command(run_train, TrainOptions, ReadOptions, model=False)
    add("data", help=DATA)
    add("--output", required=True, help="a new or empty folder for the model")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a config value, such as num_perspectives=10",
    )

    add = command(run_evaluate, ReadOptions)
    add("data", help=DATA)
    add("--threshold", type=float, help=THRESHOLD)
    add("--json", action="store_true", help="print the metrics as one flat object")

    add = command(run_predict, ReadOptions)
    add("data", nargs="?", help=f"{DATA}; - is standard input")
    add("--pair", nargs=2, action="append", metavar="TEXT", help="a pair to score, in place of DATA")
    add("--threshold", type=float, help=THRESHOLD)
    add("--output", help="a .csv, .tsv or .jsonl file (default: JSON Lines on standard output)")

    add = command(run_rank)
    add("query")
    add("candidates", help="a text file with one candidate a line; - is standard input")
    add("--top-k", type=int, help="how many to keep (default: all)")
    add("--label", help="the class to rank by, if the model has more than two")
    add("--encoding", help="the file's encoding")
    add("--output", help="as for predict")

    add = command(run_explain)
    add("text")
    add("text_pair")
    add("--label", help="the class to explain (default: the positive one of two, else the likeliest)")
    add("--json", action="store_true", help="print plain data")
    add("--output", type=Path, help="also write this HTML page")

    add = command(run_export)
    add("--output", required=True, help="a new or empty folder")
    add("--int8", action="store_true", help="smaller and faster, with slightly different scores")

    command(run_inspect, ReadOptions, model=False)("data", help=DATA)
    return parser


def given(args: Namespace, option_class: Any) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name) for field in fields(option_class) if field.metadata}
    return {name: value for name, value in values.items() if value is not None}


def matcher(args: Namespace) -> "bimpm_hf.Matcher":
    return bimpm_hf.Matcher(args.model, args.device, args.revision)


def refuse_overwriting(sources: Iterable[Path], output: str | None) -> None:
    target = Path(output or "-").expanduser()
    if target.exists() and any(source.exists() and source.samefile(target) for source in sources):
        raise InputError(f"--output {output} is the input itself; choose another file.")


def config_value(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"Expected --set NAME=VALUE, such as dropout=0.2, but got {setting!r}.")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value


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


class FlagFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return with_flags(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may not hold the user's text
        sys.stdout.reconfigure(**UTF8)
    args = build_parser().parse_args(argv)
    handler = logging.StreamHandler()
    handler.setFormatter(FlagFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("bimpm_hf").setLevel(logging.INFO if is_first_process() else logging.ERROR)
    if argv is None:  # a terminated command tidies up as an interrupted one does
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        args.run(args)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print("bimpm: error:", with_flags(" ".join(str(error).split())), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted." + " Add --resume to go on." * (args.run is run_train), file=sys.stderr)
        return 130
    return 0
