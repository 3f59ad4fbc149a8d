"""The benchmark data sets, from a folder of `<name>/<split>.*` files or from the Hub."""

import re
from argparse import ArgumentParser
from pathlib import Path
from random import Random

from datasets import Dataset, DatasetDict

from bimpm_hf import load_pairs


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        metavar="NAME=DATA",
        help="where one set is, such as snli=stanfordnlp/snli",
    )


def load_set(name: str, folder: Path | None, sources: list[str]) -> DatasetDict:
    source = dict(each.split("=", 1) for each in sources).get(name) or (folder and folder / name)
    if not source:
        raise SystemExit(f"Where is {name}? Give --data FOLDER or --source {name}=HUB_ID.")
    return load_pairs(source)


def pairs_of(rows: Dataset) -> list[tuple[str, str]]:
    return list(zip(rows["text"][:], rows["text_pair"][:], strict=True))


def subset(data: DatasetDict, rows: int, seed: int = 0) -> DatasetDict:
    train = data["train"].shuffle(seed)
    return DatasetDict({**data, "train": train.take(min(rows, len(train))).flatten_indices()})


def with_typo(text: str, random: Random) -> str:
    """With a letter dropped, doubled or swapped in one word of five letters or more, if it has one."""
    if not (words := list(re.finditer(r"[A-Za-z]{5,}", text))):
        return text
    word = random.choice(words)
    at = random.randrange(word.start(), word.end() - 1)
    return (
        text[:at]
        + random.choice([text[at + 1], text[at] + text[at : at + 2], text[at + 1] + text[at]])
        + text[at + 2 :]
    )


def misspelt(rows: Dataset) -> Dataset:
    """Each pair with a typo in one of its two texts."""
    random = Random(0)

    def changed(row: dict[str, str]) -> dict[str, str]:
        side = random.choice(["text", "text_pair"])
        return {side: with_typo(row[side], random)}

    return rows.map(changed, keep_in_memory=True, load_from_cache_file=False)
