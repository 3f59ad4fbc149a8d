"""The benchmark data sets, from a folder of `<name>/<split>.*` files or from the Hub."""

from argparse import ArgumentParser
from pathlib import Path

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
