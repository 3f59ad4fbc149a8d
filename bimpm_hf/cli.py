"""The `bimpm` command: arguments in, one library call, output."""

import io
import json
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub.errors import StrictDataclassError

from .errors import InputError
from .exporting import export
from .files import staged
from .pairs.inspection import describe_pairs
from .pairs.streaming import open_pairs
from .runtime.matcher import Matcher
from .runtime.predictions import with_predictions
from .tables.opening import read_texts
from .tables.options import ReadOptions
from .tables.writing import UTF8, write_rows
from .training.options import TrainOptions

logger = logging.getLogger(__name__)

DATA = "a file, a folder of train/validation/test files, a save_to_disk folder, or a Hub data set id[:config]"


def run_train(args: Namespace) -> None:
    """Train a model and print its validation metrics."""
    from .training.run import train

    config = dict(map(config_value, args.set))
    metrics = train(
        args.data, args.output, config=config, **given(args, ReadOptions), **given(args, TrainOptions)
    )
    if is_first_process():
        print(json.dumps(metrics))


def run_evaluate(args: Namespace) -> None:
    """Measure a model on labelled pairs."""
    from .evaluation.report import evaluate

    result = evaluate(Matcher(args.model, args.device), args.data, **given(args, ReadOptions))
    print(json.dumps(result.metrics) if args.json else result.report())


def run_predict(args: Namespace) -> None:
    """Score pairs, keeping their order and other columns."""
    if (args.data is None) == (args.pair is None):
        raise InputError("Expected either DATA or --pair TEXT TEXT; give one of them.")
    refuse_overwriting(args.data, args.output)
    matcher = Matcher(args.model, args.device)
    typed = nullcontext([(*pair, pair) for pair in args.pair or ()])
    with typed if args.pair else open_pairs(args.data, **given(args, ReadOptions)) as rows:
        names = getattr(rows, "names", ["text", "text_pair"])
        write_rows(args.output, *with_predictions(matcher, names, rows, args.threshold))


def run_rank(args: Namespace) -> None:
    """Sort candidates by how well they fit a query."""
    refuse_overwriting(args.candidates, args.output)
    candidates = read_texts(args.candidates, args.encoding)
    ranked = Matcher(args.model, args.device).rank(args.query, candidates, args.top_k, True, args.label)
    write_rows(args.output, ["corpus_id", "score", "text"], (list(row.values()) for row in ranked))


def run_explain(args: Namespace) -> None:
    """Show why a pair got its score."""
    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {args.output}; name a file that ends in .html.")
    explanation = Matcher(args.model, args.device).explain(args.text, args.text_pair, args.label)
    if args.output:
        with staged(args.output) as unfinished:
            unfinished.write_text(explanation.to_html(), encoding="utf-8")
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(json.dumps(explanation.to_dict()) if args.json else explanation.to_text(colour))


def run_export(args: Namespace) -> None:
    """Write a model as ONNX, and check the result."""
    error = export(args.model, args.output, args.int8)
    logger.info("Exported to %s. Nine in ten logits are within %.1g of PyTorch's.", args.output, error)


def run_inspect(args: Namespace) -> None:
    """Show how data is read: columns, labels, lengths and dropped rows."""
    print(describe_pairs(args.data, **given(args, ReadOptions)))


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="bimpm", description="Train and run models that say how two sentences relate."
    )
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
        for option_class in option_classes:
            group = added.add_argument_group(
                "reading the data" if option_class is ReadOptions else "training"
            )
            for field in (field for field in fields(option_class) if field.metadata):
                settings = dict(field.metadata)
                flag = settings.pop("flag", "--" + field.name.replace("_", "-"))
                group.add_argument(flag, dest=field.name, default=field.default, **settings)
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
    add("--json", action="store_true", help="print the metrics as one flat object")

    add = command(run_predict, ReadOptions)
    add("data", nargs="?", help=f"{DATA}; - is standard input")
    add("--pair", nargs=2, action="append", metavar="TEXT", help="a pair to score, in place of DATA")
    add("--threshold", type=float, help="the score from which the answer is the positive class")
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


def refuse_overwriting(source: str | None, output: str | None) -> None:
    if (
        source
        and output
        and output != "-"
        and Path(source).expanduser().resolve() == Path(output).expanduser().resolve()
    ):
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


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may not hold the user's text
        sys.stdout.reconfigure(**UTF8)
    args = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO if is_first_process() else logging.ERROR)
    transformers.logging.disable_progress_bar()
    try:
        args.run(args)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, StrictDataclassError) as error:
        cause = error.__cause__ if isinstance(error, StrictDataclassError) else error
        print("bimpm: error:", " ".join(str(cause).split()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted." + " Add --resume to go on." * (args.run is run_train), file=sys.stderr)
        return 130
    return 0
