"""Print the figures of docs/collections.md. Each job runs on one thread; time them on an idle machine.

python benchmarks/search.py JOB --data FOLDER [--model FOLDER]
"""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas
import torch
from peers import BI_ENCODER
from sentence_transformers import SentenceTransformer, util
from sets import load_set, pairs_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pair_confusion_matrix, roc_curve
from threadpoolctl import threadpool_limits
from timing import race

from bimpm_hf import Index, Matcher, record_text

ACCEPTED = 0.1  # of the labelled non-duplicates


def lowest_threshold(is_strict_enough: Callable[[float], bool]) -> float:
    low, high = 0.0, 1.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if is_strict_enough(middle) else (middle, high)
    return high


def questions(data: Path, split: str) -> list[str]:
    return list(dict.fromkeys(text for pair in pairs_of(load_set("quora", data, [])[split]) for text in pair))


def quora(data: Path, model: str, peer: bool = True) -> None:
    """A labelled pair is found if both its questions are in one group; for the peer, among its pairs."""
    rows, texts = load_set("quora", data, [])["test"], questions(data, "test")
    number = {text: row for row, text in enumerate(texts)}
    pairs = np.sort([[number[text] for text in pair] for pair in pairs_of(rows)])
    same, matcher = np.array(rows["label"][:], dtype=bool), Matcher(model, "cpu")

    start = time.perf_counter()
    (index := Index(texts, matcher)).duplicates()
    seconds = time.perf_counter() - start

    def together(threshold: float) -> np.ndarray:
        return np.equal(*index.representatives(threshold)[0][pairs].T)

    found = together(lowest_threshold(lambda threshold: together(threshold)[~same].mean() <= ACCEPTED))
    print(f"Index: {found[same].mean():.3f} found, {found[~same].mean():.3f} accepted, {seconds:.1f} s")
    if peer:
        encoder, start = SentenceTransformer(BI_ENCODER, device="cpu"), time.perf_counter()
        mined = {(a, b): score for score, a, b in util.paraphrase_mining(encoder, texts)}
        seconds = time.perf_counter() - start
        accepted, recalled, _ = roc_curve(same, [mined.get((a, b), -1) for a, b in pairs.tolist()])
        print(f"paraphrase_mining: {recalled[accepted <= ACCEPTED].max():.3f} found, {seconds:.1f} s")


def linking(data: Path, model: str) -> None:
    """`data` is a DeepMatcher folder. The queries are the rows with a match, but none in a training pair."""
    left, right, matches, train = (
        pandas.read_csv(data / f"{name}.csv", dtype=str, keep_default_na=False)
        for name in ("tableA", "tableB", "matches", "train")
    )
    unseen = set(matches.ltable_id) - set(train.ltable_id[train.label == "1"])
    left, true = left[left.id.isin(unseen)], set(zip(matches.ltable_id, matches.rtable_id, strict=True))

    matcher = Matcher(model, "cpu")
    found = [hits[0]["corpus_id"] for hits in Index(right, matcher).search(left, top_k=1, threshold=-np.inf)]
    asked, offered = (
        [record_text(row, fields) for row in table.to_dict("records")]
        for table, fields in zip((left, right), matcher.fields, strict=True)
    )
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True).fit(asked + offered)
    nearest = (tfidf.transform(asked) @ tfidf.transform(offered).T).toarray().argmax(axis=1)
    for name, rows in (("Index", found), ("TF-IDF", nearest)):
        share = np.mean([link in true for link in zip(left.id, right.id.iloc[rows], strict=True)])
        print(f"{name}: first hit right for {share:.3f} of {len(left)} rows")


def intents(data: Path, model: str) -> None:
    """Precision and recall count the pairs of rows in one group, against those that share an intent."""
    rows = pandas.read_json(data / "banking77" / "train.jsonl.gz", lines=True)

    def measure(index: Index, threshold: float | None = None) -> tuple[float, float, int]:
        groups = index.representatives(threshold)[0]
        (_, wrong), (missed, right) = pair_confusion_matrix(rows.intent, groups)
        return right / max(right + wrong, 1), right / (right + missed), np.bincount(groups).max()

    ours, cosines = measure(Index(rows.text, model)), Index(rows.text, BI_ENCODER)
    theirs = measure(cosines, lowest_threshold(lambda threshold: measure(cosines, threshold)[0] >= ours[0]))
    for name, figures in ((model, ours), ("MiniLM", theirs)):
        print("{}: precision {:.3f}, recall {:.3f}, largest group {}".format(name, *figures))


def scale(data: Path, model: str) -> None:
    """The command, from file to file. This needs Linux, for its peak memory in kilobytes."""
    texts = pandas.DataFrame({"question": questions(data, "train")}).sample(frac=1, random_state=0)
    for count in (50_000, 500_000):
        with TemporaryDirectory() as folder:
            texts.head(count).to_csv(Path(folder, "in.csv"), index=False)
            command = ["-m", "bimpm_hf", "dedupe", model, f"{folder}/in.csv", f"--output={folder}/out.csv"]
            _, status, usage = os.wait4(subprocess.Popen([sys.executable, *command]).pid, 0)
            assert status == 0
        print(
            f"{count:,} texts: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB"
        )


def query(data: Path, model: str) -> None:
    """The peer's 100,000 vectors are random, as only their number decides its time."""
    texts, queries = questions(data, "train")[:100_000], questions(data, "test")[:200]
    index, encoder = Index(texts, model, device="cpu"), SentenceTransformer(BI_ENCODER, device="cpu")
    vectors = torch.nn.functional.normalize(torch.randn(len(texts), 384))

    def peer(text: str) -> object:
        asked = encoder.encode(text, convert_to_tensor=True, show_progress_bar=False)
        return util.semantic_search(asked, vectors, top_k=5, score_function=util.dot_score)

    runs = {"Index": index.search, "MiniLM": peer}
    rates = race(
        {name: (lambda run=run: list(map(run, queries)), len(queries)) for name, run in runs.items()}
    )
    print(", ".join(f"{name} {1000 / rate:.1f} ms" for name, rate in rates.items()))


JOBS = {
    "quora": quora,
    "quora-alone": lambda data, model: quora(data, model, peer=False),
    "linking": linking,
    "intents": intents,
    "scale": scale,
    "query": query,
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--data", type=Path, required=True, help="a folder of sets; for linking, one set")
    parser.add_argument("--model", default="starter")
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    with threadpool_limits(1):
        torch.set_num_threads(1)
        JOBS[args.job](args.data, args.model)
