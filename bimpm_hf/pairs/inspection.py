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
from .layouts import read_layout, settled
from .pairs import Pairs
from .splits import WrittenSplit
from .texts import Texts

LISTED_CLASSES, LISTED_GROUPS = 20, 5
COUNTED_TEXTS = 10_000
OPTION_FOR = {
    **{option.name: option.name for option in fields(ReadOptions) if option.metadata},
    **dict.fromkeys(["text", "text_pair", "label", "query", "positives", "negatives"], "columns"),
    "dropped": "unlabelled",
}

Fact = tuple[str, str]


def describe_pairs(source: Any, options: ReadOptions) -> str:
    """What `load_pairs` decides and drops with these options, and the option that overrides each."""
    written: dict[str, Any] = read_layout(source, options, may_be_plain=True)
    splits = settled(written, options, None)
    blocks = [[_line(*fact) for fact in _shared_facts(list(splits.values()))]]
    for name, split in splits.items():
        if isinstance(split, Texts):
            title, facts = split.origin, _text_facts(split)
        else:
            title, facts = written[name].table.source, _split_facts(written[name], split)
        blocks.append([f"{name}: {title}", *(_line(*fact, indent=2) for fact in facts)])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _line(topic: str, value: str, indent: int = 0) -> str:
    option = f"--{OPTION_FOR[topic]}" if topic in OPTION_FOR else ""
    return f"{' ' * indent + topic:<14}{value:<48}  {option}".rstrip()


def _shared_facts(splits: list[Any]) -> Iterator[Fact]:
    if isinstance(first := splits[0], Texts):
        yield "task", "none: plain texts, for a teacher" if first.groups is None else "groups"
    elif first.are_matches or first.all_say_yes():
        yield "task", "matches, whose negatives are mined"
    elif labelled := next((pairs for pairs in splits if pairs.task), None):
        task = labelled.task
        are_grades = task.kind == "scores" and labelled.groups is not None
        yield "task", "scores, graded for each question" if are_grades else task.kind
        if len(task.names) == 2:
            yield "positive", shown(task.names[1])
    else:
        yield "task", "none, as there are no labels"


def _text_facts(split: Texts) -> Iterator[Fact]:
    yield "texts", f"{len(split.texts):,}"
    if split.groups is not None:
        counts = Counter(filter(None, split.groups))
        sizes = counts.values() or [0]
        yield "group", f"{len(counts):,} groups of {min(sizes):,} to {max(sizes):,} texts"
        yield "largest", _counted(counts.most_common(LISTED_GROUPS))
        yield "no match", f"{split.groups.count(''):,} texts without a group"
    yield "lengths", _lengths(split.texts)
    yield "example", shown(split.texts[0])


def _split_facts(split: WrittenSplit, pairs: Pairs) -> Iterator[Fact]:
    yield from split.table.facts.items()
    columns, names = split.columns, split.table.names
    chosen: dict[str, Any] = {"text": columns.text, "text_pair": columns.text_pair, "label": [columns.label]}
    chosen |= {} if pairs.groups is None else {"group": [columns.group]}
    for role, positions in () if "positives" in split.table.facts else chosen.items():
        found = [f"column {at}, {shown(names[at])}" for at in positions if at is not None]
        yield role, " + ".join(found) or ("rows with the same text" if role == "group" else "none")
    yield "pairs", f"{len(pairs):,}"
    if split.table.spare_rows:
        yield "collection", f"{len(split.table.spare_rows):,} rows"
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
