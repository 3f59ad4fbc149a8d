"""Judge starters on sets that none was trained on, beside TF-IDF and MiniLM's cosine.

python benchmarks/starter.py starter [FOLDER ...] --data FOLDER [--test] [--peers]

Without `--test` it uses validation and training splits, on which a build's settings are chosen.
"""

import logging
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
import pandas
from learning import ENCODER, EXAMPLES, first_hits, peer_features
from scipy.stats import spearmanr
from sets import with_typo
from sklearn.metrics import roc_auc_score

from bimpm_hf import Index, Matcher, load_pairs
from bimpm_hf.terminal import table

Figures = dict[str, float]


def everyday(split: str) -> pandas.DataFrame:
    rows = pandas.read_csv(Path(__file__).with_name(f"everyday_{split}.csv"))
    return rows.assign(label=rows.label == "duplicate")


def labelled(path: Path) -> pandas.DataFrame:
    return load_pairs(path.with_suffix(".jsonl.gz"))["train"].to_pandas()


def intents(folder: Path, test: bool, seed: int) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    """Ten examples an intent, and the queries."""
    rows = pandas.read_json(folder / "train.jsonl.gz", lines=True).sample(frac=1, random_state=seed)
    examples = rows.groupby("intent").head(EXAMPLES)
    return examples, (
        pandas.read_json(folder / "test.jsonl.gz", lines=True) if test else rows.drop(examples.index)[:1500]
    )


def judge(
    score: Callable[[pandas.DataFrame], np.ndarray],
    answer: Callable[[pandas.DataFrame, pandas.DataFrame], np.ndarray],
    threshold: float,
    data: Path,
    test: bool,
) -> Figures:
    rows = everyday("test" if test else "validation")
    right = (score(rows) >= threshold) == rows.label
    figures = {
        "everyday, accuracy": right.mean(),
        "everyday, ROC AUC": roc_auc_score(rows.label, score(rows)),
    }
    figures |= {f"  {kind}": share for kind, share in right.groupby(rows.kind).mean().items()}

    random, typos = Random(0), []
    for name in ("banking77", "hwu64"):
        draws = [intents(data / name, test, seed) for seed in range(3 if test else 1)]
        figures[f"{name}, first hit"] = np.mean([answer(*draw) == draw[1].intent for draw in draws])
        typos += [(text, typo) for text in draws[0][1].text if (typo := with_typo(text, random)) != text]
    figures["one typo"] = np.mean(score(pandas.DataFrame(typos, columns=["text", "text_pair"])) >= threshold)

    rows = labelled(data / "stsb" / ("test" if test else "train"))
    figures["STS-B, Spearman"] = spearmanr(score(rows), rows.label).statistic
    rows = labelled(data / "mrpc" / ("test" if test else "train"))
    figures["MRPC, ROC AUC"] = roc_auc_score(rows.label, score(rows))
    rows = labelled(data / "quora" / ("test" if test else "validation"))
    return figures | {"Quora, accuracy": np.mean((score(rows) >= threshold) == rows.label)}


def of_model(model: str, data: Path, test: bool) -> Figures:
    matcher = Matcher(model)
    return judge(
        lambda rows: matcher.predict(zip(rows.text, rows.text_pair, strict=True))[:, 1],
        lambda examples, asked: first_hits(Index(examples, matcher, groups="intent"), asked.text).group,
        0.5,
        data,
        test,
    )


def of_peer(on_encoder: bool, data: Path, test: bool) -> Figures:
    """The nearest example answers. The threshold is the best one on the everyday validation pairs."""

    def score(rows: pandas.DataFrame) -> np.ndarray:
        texts = pandas.concat([rows.text, rows.text_pair])
        first, second = np.split(peer_features(on_encoder, texts)[0], 2)
        return np.vecdot(first, second)

    def answer(examples: pandas.DataFrame, asked: pandas.DataFrame) -> np.ndarray:
        known, new = peer_features(on_encoder, examples.text, asked.text)
        return examples.intent.to_numpy()[(new @ known.T).argmax(axis=1)]

    scores = score(rows := everyday("validation"))
    threshold = max(scores, key=lambda cut: np.mean((scores >= cut) == rows.label))
    return judge(score, answer, threshold, data, test)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder for each set")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--peers", action="store_true")
    args = parser.parse_args()
    logging.getLogger("bimpm_hf").setLevel(logging.ERROR)
    columns = {Path(model).name: of_model(model, args.data, args.test) for model in args.models}
    if args.peers:
        columns |= {
            "TF-IDF": of_peer(False, args.data, args.test),
            ENCODER: of_peer(True, args.data, args.test),
        }
    frame = pandas.DataFrame(columns).map("{:.4f}".format)
    print(table([["", *columns], *map(list, frame.itertuples())]))
