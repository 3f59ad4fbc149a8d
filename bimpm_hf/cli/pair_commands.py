"""The commands that work on pairs and models."""

import json
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bimpm_hf

from ..errors import InputError
from ..files import staged
from ..pairs.inspection import describe_pairs
from ..pairs.streaming import open_pairs
from ..runtime.predictions import with_predictions
from ..tables.opening import read_texts
from ..tables.options import ReadOptions
from ..tables.writing import write_rows
from ..training.options import TrainOptions
from .arguments import given, is_first_process

logger = logging.getLogger(__name__)


def run_train(args: Namespace) -> None:
    options = given(args, ReadOptions) | given(args, TrainOptions)
    metrics = bimpm_hf.train(args.data, args.output, config=dict(map(config_value, args.set)), **options)
    if is_first_process():
        print(json.dumps(metrics))


def run_evaluate(args: Namespace) -> None:
    options = given(args, ReadOptions) | {"threshold": args.threshold, "collection": args.collection}
    result = bimpm_hf.evaluate(matcher(args), args.data, **options)
    print(json.dumps(result) if args.json else result.report())


def run_predict(args: Namespace) -> None:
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
    refuse_overwriting([Path(args.candidates).expanduser()], args.output)
    lines = read_texts(args.candidates, args.encoding)
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    ranked = matcher(args).rank(args.query, [lines[each] for each in numbers], args.top_k, True, args.label)
    rows = ([numbers[hit["corpus_id"]], hit["score"], hit["text"]] for hit in ranked)
    write_rows(args.output, ["corpus_id", "score", "text"], rows)


def run_explain(args: Namespace) -> None:
    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {args.output}; name a file that ends in .html.")
    explanation = matcher(args).explain(args.text, args.text_pair, args.label)
    if args.output:
        with staged(args.output) as unfinished:
            unfinished.write_text(explanation.to_html(), encoding="utf-8")
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(json.dumps(explanation.to_dict()) if args.json else explanation.to_text(colour))


def run_export(args: Namespace) -> None:
    error = bimpm_hf.export(args.model, args.output, args.int8, args.revision)
    logger.info("Exported to %s. Nine in ten logits are within %.1g of PyTorch's.", args.output, error)


def run_inspect(args: Namespace) -> None:
    print(describe_pairs(args.data, ReadOptions(**given(args, ReadOptions))))


def matcher(args: Namespace) -> bimpm_hf.Matcher:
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
