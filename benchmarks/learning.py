"""Train on groups, matches and plain texts, and measure on test splits. Models are kept in --output.

python benchmarks/learning.py JOB --data FOLDER --output FOLDER [--sets NAME ...] [--seeds N] [--rows N]

`--rows` cuts each set down, to try a job quickly. Times are CPU seconds on one thread.
"""

import json
import logging
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_union

import bimpm_hf
from bimpm_hf import Index, evaluate
from bimpm_hf.evaluation.metrics import discounts

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EXAMPLES, LEFT_OUT = 10, 0.2  # texts an intent, and the share of intents that stand for no match

Figures = dict[str, dict[str, float]]


def read(args: Namespace, name: str) -> pandas.DataFrame:
    rows = pandas.read_json(args.data / f"{name}.jsonl.gz", lines=True, dtype=False)
    return rows.sample(min(args.rows, len(rows)), random_state=0) if args.rows else rows


def trained(args: Namespace, name: str, data: Any, **options: Any) -> Path:
    folder = args.output / f"{name}-{args.rows or 'all'}"
    if not (folder / "config.json").exists():
        start = time.process_time()
        bimpm_hf.train(data, folder, resume=True, **options)
        print(f"Trained {name} in {time.process_time() - start:.0f} s")
    return folder


def first_hits(index: Index, queries: pandas.Series) -> pandas.DataFrame:
    found = index.search(list(queries), threshold=-np.inf)
    return pandas.DataFrame([hits[0] for hits in found], index=queries.index)


def few_examples(args: Namespace, name: str, seed: int, on_encoder: bool) -> Figures:
    """Beside logistic regression on the same texts. Then the left-out intents join the index, untrained."""
    rows, test = (read(args, f"{name}/{split}") for split in ("train", "test"))
    rows = rows.sample(frac=1, random_state=seed).groupby("intent").head(EXAMPLES)
    left_out = rows.intent.drop_duplicates().sort_values().sample(frac=LEFT_OUT, random_state=seed)
    later, train = (part for _, part in rows.groupby(~rows.intent.isin(left_out)))
    in_scope = ~test.intent.isin(left_out)

    def measured(intents: Any, scores: Any) -> dict[str, float]:
        right = (intents == test.intent)[in_scope]
        return {"first hit": right.mean(), "no-match ROC AUC": roc_auc_score(in_scope, scores)}

    options = {"encoder": ENCODER} if on_encoder else {}
    model = trained(
        args, f"{name}-{'encoder' if on_encoder else 'compact'}-{seed}", train, seed=seed, **options
    )
    index = Index(train, model, groups="intent")
    hits = first_hits(index, test.text)
    answers = hits.score >= index.search_threshold(None, top_k=5)
    ours = measured(hits.group, hits.score)
    ours |= {"answered": answers[in_scope].mean(), "refused": (~answers[~in_scope]).mean()}
    index.add(later)
    ours["first hit, added intents"] = (
        first_hits(index, test.text[~in_scope]).group == test.intent[~in_scope]
    ).mean()

    known, added, asked = peer_features(on_encoder, train.text, later.text, test.text)
    regression = LogisticRegression(alpha=0.01, max_iter=500).fit(known, train.intent)
    nearest = np.hstack([asked @ known.T, asked @ added.T]).argmax(axis=1)
    right = np.concatenate([train.intent, later.intent])[nearest] == test.intent
    return {
        "BiMPM": ours,
        "logistic regression": measured(
            regression.predict(asked), regression.predict_proba(asked).max(axis=1)
        ),
        "nearest neighbour": {"first hit, added intents": right[~in_scope].mean()},
    }


def peer_features(on_encoder: bool, *parts: pandas.Series) -> list[np.ndarray]:
    """The encoder's vectors, or TF-IDF of words and of character n-grams, fitted on the first part."""
    if on_encoder:
        from sentence_transformers import SentenceTransformer

        encoder = SentenceTransformer(ENCODER, device="cpu")
        return [
            encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False) for texts in parts
        ]
    settings: dict[str, Any] = {"sublinear_tf": True, "dtype": np.float32}
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **settings)
    tfidf = make_union(TfidfVectorizer(**settings), characters).fit(parts[0])
    return [tfidf.transform(texts).toarray() for texts in parts]


def all_examples(args: Namespace, name: str, seed: int) -> Figures:
    data = {split: read(args, f"{name}/{split}") for split in ("train", "test")}
    model = trained(args, f"{name}-whole-{seed}", data["train"], encoder=ENCODER, seed=seed)
    return {"BiMPM": evaluate(model, data)}


def linking(args: Namespace, name: str, seed: int) -> Figures:
    """The queries are the rows with a match in the test split and none in training."""
    tables = {
        path.stem: pandas.read_csv(path, dtype=str, keep_default_na=False)
        for path in (args.data / name).glob("*.csv")
    }
    matches = {split: tables[split].query("label == '1'") for split in ("train", "test")}
    (folder := args.output / f"{name}-only-matches").mkdir(parents=True, exist_ok=True)
    for part, rows in (tables | {"train": matches["train"][: args.rows]}).items():
        rows.to_csv(folder / f"{part}.csv", index=False)
    left, right = tables["tableA"], tables["tableB"]
    left = left[left.id.isin(set(matches["test"].ltable_id) - set(matches["train"].ltable_id))]
    true = set(zip(tables["matches"].ltable_id, tables["matches"].rtable_id, strict=True))

    figures = {}
    for kind, source in (("matches", folder), ("labelled", args.data / name)):
        found = Index(right, trained(args, f"{name}-{kind}-{seed}", source, seed=seed)).search(
            left, 1, -np.inf
        )
        links = zip(left.id, right.id.iloc[[hits[0]["corpus_id"] for hits in found]], strict=True)
        figures[kind] = {"first hit": np.mean([link in true for link in links]), "queries": len(left)}
    return figures


def teaching(args: Namespace, name: str, seed: int) -> Figures:
    """3,000 labelled pairs, half of them duplicates as in the test split, and 70,000 other questions."""
    rows = pandas.read_json(args.data / name / "train.jsonl.gz", lines=True).sample(frac=1, random_state=seed)
    pairs = bimpm_hf.load_pairs(rows)["train"].to_pandas()
    labelled = pairs.groupby("label").head((args.rows or 3000) // 2)
    others = pairs.drop(labelled.index)[["text", "text_pair"]].to_numpy().ravel()
    texts = list(dict.fromkeys(others))[: args.rows or 70_000]
    teacher = trained(args, f"{name}-teacher-{seed}", labelled, encoder=ENCODER, seed=seed)
    models = {
        "teacher": teacher,
        "labels alone": trained(args, f"{name}-alone-{seed}", labelled, seed=seed),
        "student": trained(args, f"{name}-student-{seed}", labelled, teacher=teacher, texts=texts, seed=seed),
    }
    test = bimpm_hf.load_pairs(read(args, f"{name}/test"))
    figures: Figures = {kind: evaluate(model, test) for kind, model in models.items()}
    best, alone, student = (each["accuracy"] for each in figures.values())
    figures["student"]["gap closed"] = (student - alone) / (best - alone) if best > alone else np.nan
    return figures


def retrieval(args: Namespace, name: str, seed: int) -> Figures:
    """The set is first written in BEIR's layout. Its queries list the ids of their `relevant` texts."""
    splits = {split: read(args, f"{name}/{split}") for split in ("train", "test")}
    queries = pandas.concat(splits.values())
    corpus = pandas.read_json(args.data / name / "corpus.jsonl.gz", lines=True, dtype=False)
    corpus = corpus[corpus.id.isin(queries.relevant.explode())] if args.rows else corpus
    (folder := args.output / f"{name}-beir").joinpath("qrels").mkdir(parents=True, exist_ok=True)
    for part, rows in (("corpus", corpus), ("queries", queries[["id", "text"]])):
        rows.to_json(folder / f"{part}.jsonl", orient="records", lines=True)
    for split, rows in splits.items():
        judged = rows[["id", "relevant"]].explode("relevant").assign(score=1)
        judged.to_csv(
            folder / "qrels" / f"{split}.tsv",
            sep="\t",
            index=False,
            header=["query-id", "corpus-id", "score"],
        )

    ours = evaluate(trained(args, f"{name}-{seed}", folder, encoder=ENCODER, seed=seed), folder)
    found = Index(corpus, ENCODER, columns="title+text").search(list(splits["test"].text), 10, -np.inf)
    gains = []
    for hits, relevant in zip(found, splits["test"].relevant, strict=True):
        places = np.flatnonzero(corpus.id.iloc[[hit["corpus_id"] for hit in hits]].isin(relevant))
        gains.append(discounts(places).sum() / discounts(np.arange(len(relevant))).sum())
    return {"BiMPM": ours, "cosine": {"ndcg_at_10": np.mean(gains)}}


INTENTS = ["banking77", "hwu64"]
JOBS = {  # each with its sets and its number of seeds
    "few-encoder": (lambda *run: few_examples(*run, on_encoder=True), INTENTS, 3),
    "few-compact": (lambda *run: few_examples(*run, on_encoder=False), INTENTS, 3),
    "all-examples": (all_examples, ["banking77"], 1),
    "linking": (linking, ["abt-buy"], 1),
    "teaching": (teaching, ["quora"], 1),
    "retrieval": (retrieval, ["scifact"], 1),
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=JOBS, metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder for each set")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--rows", type=int)
    args = parser.parse_args()
    torch.set_num_threads(1)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)
    for job, sets, seeds in map(JOBS.get, args.jobs):
        for name in args.sets or sets:
            runs = [job(args, name, seed) for seed in range(args.seeds or seeds)]
            for method in runs[0]:
                means = pandas.DataFrame([dict(run[method]) for run in runs]).mean().round(3)
                print(f"{name}, {method}: {json.dumps(means.to_dict())}", flush=True)
