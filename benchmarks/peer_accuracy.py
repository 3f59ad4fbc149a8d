"""The MiniLM models as they are published, on the test splits: python peer_accuracy.py --data FOLDER"""

from argparse import ArgumentParser

import numpy as np
from datasets import Dataset
from peers import Predict, bi_encoder, cross_encoder
from sets import add_data_options, load_set, pairs_of
from sklearn.metrics import roc_curve
from transformers import EvalPrediction

from bimpm_hf import compute_metrics


def mean_average_precision(predict: Predict, rows: Dataset) -> float:
    answered = {row["group"] for row in rows if row["label"]}  # MAP leaves the other questions out
    rows = rows.filter(lambda row: row["group"] in answered, keep_in_memory=True)
    truth = np.array(rows["label"][:]), np.array(rows["group"][:])
    return compute_metrics(EvalPrediction(predict(pairs_of(rows))[:, None], truth))["map"]


def accuracy(predict: Predict, validation: Dataset, test: Dataset) -> float:
    """At the threshold that is best on the validation split."""
    labels = np.array(validation["label"][:])
    false, true, thresholds = roc_curve(labels, predict(pairs_of(validation)))
    threshold = thresholds[np.argmax(true * labels.mean() - false * (1 - labels.mean()))]
    return float(np.mean((predict(pairs_of(test)) >= threshold) == np.array(test["label"][:])))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_data_options(parser)
    args = parser.parse_args()
    peers = {"cross-encoder": cross_encoder(), "bi-encoder": bi_encoder()}
    for name in ("wikiqa", "trecqa"):
        test = load_set(name, args.data, args.source)["test"]
        for peer, predict in peers.items():
            print(f"{name}, {peer}: MAP {mean_average_precision(predict, test):.4f}")
    quora = load_set("quora", args.data, args.source)
    print(
        f"quora, bi-encoder: accuracy {accuracy(peers['bi-encoder'], quora['validation'], quora['test']):.4f}"
    )


if __name__ == "__main__":
    main()
