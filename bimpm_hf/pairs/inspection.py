"""A report of how a source of pairs is read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from statistics import fmean, median
from typing import Any

from ..errors import shown
from ..tables.options import ReadOptions
from .splits import Pairs, Split, read_splits

LISTED_CLASSES = 20
OPTION_FOR = {
    **{option.name: option.name for option in fields(ReadOptions)},
    **dict.fromkeys(["text", "text_pair", "label"], "columns"),
    "dropped": "unlabelled",
}

Fact = tuple[str, str]


def describe_pairs(source: Any, **options: Any) -> str:
    """What `load_pairs` decides and drops with these options, and the option that overrides each."""
    pairs = read_splits(source, ReadOptions(**options))
    blocks = [[_line(*fact) for fact in _shared_facts(pairs)]]
    for name, split in pairs.splits.items():
        facts = _split_facts(split, pairs.names)
        blocks.append([f"{name}: {split.table.source}", *(_line(*fact, indent=2) for fact in facts)])
    return "\n\n".join("\n".join(block) for block in blocks)


def _line(topic: str, value: str, indent: int = 0) -> str:
    option = f"--{OPTION_FOR[topic]}" if topic in OPTION_FOR else ""
    return f"{' ' * indent + topic:<14}{value:<48}  {option}".rstrip()


def _shared_facts(pairs: Pairs) -> Iterator[Fact]:
    yield "task", pairs.task or "none, as there are no labels"
    if pairs.names and len(pairs.names) == 2:
        yield "positive", shown(pairs.names[1])


def _split_facts(split: Split, names: list[str] | None) -> Iterator[Fact]:
    table, values = split.table, split.values
    yield from table.facts.items()
    for role, position in vars(split.columns).items():
        if role == "group" and role not in values:
            continue
        unset = "rows with the same text" if role == "group" else "none"
        yield role, unset if position is None else f"column {position}, {shown(table.names[position])}"
    yield "pairs", f"{len(values['text']):,}"
    yield "dropped", _counted(split.dropped.most_common()) or "none"
    if "label" in values and names:
        counts = Counter(values["label"])
        yield "classes", _counted([(name, counts[index]) for index, name in enumerate(names)])
    elif scores := values.get("label"):
        yield "scores", f"{min(scores):g} to {max(scores):g}, mean {fmean(scores):.3g}"
    if "group" in values:
        sizes = Counter(values["group"]).values()
        yield "questions", f"{len(sizes):,}, with a median of {median(sizes):g} candidates"
    for topic, role in (("first texts", "text"), ("second", "text_pair")):
        yield topic, _lengths(values[role])
    yield "example", f"{shown(values['text'][0])}, {shown(values['text_pair'][0])}"


def _counted(counts: list[tuple[str, int]]) -> str:
    parts = [f"{count:,} of {shown(name)}" for name, count in counts[:LISTED_CLASSES]]
    return ", ".join(parts + ["..."] * (len(counts) > LISTED_CLASSES))


def _lengths(texts: list[str]) -> str:
    words, characters = [len(text.split()) for text in texts], [len(text) for text in texts]
    return (
        f"median {median(words):g} words ({median(characters):g} characters), "
        f"longest {max(words):,} ({max(characters):,}), {words.count(0):,} empty"
    )
