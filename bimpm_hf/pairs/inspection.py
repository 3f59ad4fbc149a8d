"""A report of how a source of pairs is read."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from statistics import median
from typing import Any

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from ..errors import shown
from ..models.vocabulary import WORD
from ..tables.options import ReadOptions
from ..terminal import printable
from .pairs import Pairs
from .sources import open_source
from .splits import WrittenSplit, as_pairs, read_written

LISTED_CLASSES = 20
COUNTED_TEXTS = 10_000
OPTION_FOR = {
    **{option.name: option.name for option in fields(ReadOptions) if option.metadata},
    **dict.fromkeys(["text", "text_pair", "label"], "columns"),
    "dropped": "unlabelled",
}

Fact = tuple[str, str]


def describe_pairs(source: Any, options: ReadOptions) -> str:
    """What `load_pairs` decides and drops with these options, and the option that overrides each."""
    with open_source(source, options) as opened:
        written = read_written(opened.splits, options)
    splits = as_pairs(written, options)
    blocks = [[_line(*fact) for fact in _shared_facts(splits)]]
    for name, pairs in splits.items():
        lines = [_line(*fact, indent=2) for fact in _split_facts(written[name], pairs)]
        blocks.append([f"{name}: {written[name].table.source}", *lines])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _line(topic: str, value: str, indent: int = 0) -> str:
    option = f"--{OPTION_FOR[topic]}" if topic in OPTION_FOR else ""
    return f"{' ' * indent + topic:<14}{value:<48}  {option}".rstrip()


def _shared_facts(splits: dict[str, Pairs]) -> Iterator[Fact]:
    task = next((pairs.task for pairs in splits.values() if pairs.task), None)
    yield "task", task.kind if task else "none, as there are no labels"
    if task and len(task.names) == 2:
        yield "positive", shown(task.names[1])


def _split_facts(split: WrittenSplit, pairs: Pairs) -> Iterator[Fact]:
    yield from split.table.facts.items()
    columns, names = split.columns, split.table.names
    chosen: dict[str, Any] = {"text": columns.text, "text_pair": columns.text_pair, "label": [columns.label]}
    for role, positions in (chosen | ({} if pairs.groups is None else {"group": [columns.group]})).items():
        found = [f"column {at}, {shown(names[at])}" for at in positions if at is not None]
        yield role, " + ".join(found) or ("rows with the same text" if role == "group" else "none")
    yield "pairs", f"{len(pairs):,}"
    yield "dropped", _counted(split.dropped.most_common()) or "none"
    if pairs.task and pairs.labels is not None:
        labels = pairs.labels
        if pairs.task.kind == "scores":
            yield "scores", f"{labels.min():g} to {labels.max():g}, mean {labels.mean():.3g}"
        else:
            counts = Counter(labels.tolist())
            yield "classes", _counted([(name, counts[index]) for index, name in enumerate(pairs.task.names)])
    if pairs.groups is not None:
        sizes = Counter(pairs.groups.tolist()).values()
        yield "questions", f"{len(sizes):,}, with a median of {median(sizes):g} candidates"
    yield "first texts", _lengths(pairs.texts)
    yield "second", _lengths(pairs.text_pairs)
    yield "example", f"{shown(pairs.texts[0])}, {shown(pairs.text_pairs[0])}"


def _counted(counts: list[tuple[str, int]]) -> str:
    parts = [f"{count:,} of {shown(name)}" for name, count in counts[:LISTED_CLASSES]]
    return ", ".join(parts + ["..."] * (len(counts) > LISTED_CLASSES))


def _lengths(texts: list[str]) -> str:
    """Words are counted as the model counts them, in an even sample and in the longest texts."""
    split = Split(Regex(WORD), behavior="removed", invert=True).pre_tokenize_str
    usual = median(len(split(text)) for text in texts[:: 1 + len(texts) // COUNTED_TEXTS])
    most = max(len(split(text)) for text in heapq.nlargest(COUNTED_TEXTS // 10, texts, key=len))
    characters = [len(text.strip()) for text in texts]
    return (
        f"median {usual:g} words ({median(characters):g} characters), "
        f"longest {most:,} ({max(characters):,}), {characters.count(0):,} empty"
    )
