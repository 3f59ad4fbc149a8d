"""Rebuild the starter. Each stage is kept in --work, so an interrupted build goes on where it stopped.

python scripts/starter/build.py --data FOLDER --work FOLDER --output FOLDER [--share 0.02]

docs/starter.md describes the data and the stages.
"""

import logging
import shutil
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import pandas
import torch
from edits import MEANINGS, rule_pairs
from long_pairs import long_pairs
from pandas import DataFrame
from scipy.special import expit
from sentence_transformers import SentenceTransformer
from sources import SOURCES, pairs_in, source_pairs, texts_of, without_judged
from styles import as_typed
from teaching import scored_pairs

import bimpm_hf
from bimpm_hf import BiMPMTokenizer, Matcher
from bimpm_hf.files import staged
from bimpm_hf.models.words import WORD_NORM
from bimpm_hf.runtime.checkpoints import CARD_FILE
from bimpm_hf.runtime.torch_engine import load_model, scorer_of
from bimpm_hf.starter import BUNDLED
from bimpm_hf.task import Task
from bimpm_hf.training.calibration import calibrate
from bimpm_hf.training.presets import COMPACT
from bimpm_hf.training.vocabulary import reduce_width, splitter
from bimpm_hf.vectors.loading import load_vectors

logger = logging.getLogger("bimpm_hf.starter")

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DUPLICATES = Task("classes", ("not_duplicate", "duplicate"))
WORDS, WORD_SIZE = 33_000, 128  # what fits in 12 MB
STUDENT = {"freeze_word_vectors": False, "num_hashed_words": 4096, "dropout": 0.05, "typo_rate": 0.02}
RULE_PAIRS, TEACHERS_RULE_PAIRS = 900_000, 30_000
QUORA_LOGITS, QUORA_PASSES = {0: -2.5, 1: 4.0}, 3  # uneven, as only 36% of its pairs are duplicates
TYPED_SHARE = 0.15
LOGIT_LIMIT = 9
# The cosine orders pairs better than the teacher does, and the teacher tells better what differs.
# The student first learns those differences, and then, briefly, that near misses are still alike.
COSINE_SHARE, LAST_COSINE_SHARE = 0.4, 0.5
RULE_LOGITS, LAST_RULE_LOGITS = {0: -3.0, 1: 4.0}, {0: -2.5, 1: 4.0}
LENIENCY = 0.75  # of the logit; calibrated on Quora alone, the starter is too strict elsewhere


def kept(path: Path, make: Callable[[], DataFrame]) -> DataFrame:
    if not path.exists():
        logger.info("Making %s.", path.name)
        with staged(path) as unfinished:
            make().to_parquet(unfinished, index=False)
    return pandas.read_parquet(path)


def trained(folder: Path, data: Callable[[], dict[str, DataFrame]], **options: object) -> Path:
    if not (folder / "config.json").exists():
        bimpm_hf.train(data(), folder, symmetric=True, resume=True, **options)
    return folder


def ruled(pairs: DataFrame, count: int) -> DataFrame:
    """Made from short texts, of which Quora may give only a part."""
    short = pairs[(pairs.text.str.len() < 90) & (pairs.text_pair.str.len() < 90)]
    short = short.sample(frac=1, random_state=0).groupby("source").head(60_000)
    trusted = short[(short.label == 1) & (short.source.map(lambda name: SOURCES[name].trust) >= 3)]
    same = list(zip(trusted.text, trusted.text_pair, strict=True))
    rows = rule_pairs(same, list(short.text.unique()), count, seed=0)
    return DataFrame(rows, columns=["text", "text_pair", "label"])


def teachers_rows(pairs: DataFrame, rules: DataFrame, share: float) -> DataFrame:
    labelled = pairs.dropna().sample(frac=1, random_state=0).groupby("source")
    parts = [rows.head(int(share * SOURCES[name].labelled)) for name, rows in labelled]
    parts.append(rules.sample(int(share * TEACHERS_RULE_PAIRS), random_state=0))
    return pandas.concat(parts)[["text", "text_pair", "label"]].astype({"label": int})


def all_scored(teacher: Path, pairs: DataFrame, work: Path) -> DataFrame:
    matcher, parts = Matcher(teacher), []
    for name, source in SOURCES.items():
        if source.scored:
            score = partial(scored_pairs, matcher, pairs[pairs.source == name], source)
            parts.append(kept(work / f"scored-{name}.parquet", score).assign(source=name))
    return pandas.concat(parts)


def targets(scored: DataFrame, cosine_share: float) -> pandas.Series:
    """The logit to learn: the teacher's and the cosine's, then moved by as much as a label surprises them."""
    logits = (1 - cosine_share) * scored.teacher + cosine_share * 16 * (scored.cosine - 0.72)
    logits = LOGIT_LIMIT * np.tanh(logits / LOGIT_LIMIT)
    trust = scored.source.map({name: source.trust for name, source in SOURCES.items()})
    return logits + trust * (scored.label - expit(logits)).fillna(0)


def students_rows(scored: DataFrame, rules: DataFrame, quora: DataFrame) -> DataFrame:
    scored = scored.assign(score=targets(scored, COSINE_SHARE))
    copies = scored.text.sample(frac=0.03, random_state=0)
    random = Random(0)
    parts = [
        scored,
        *[quora.assign(score=quora.label.map(QUORA_LOGITS))] * QUORA_PASSES,
        rules.assign(score=rules.label.map(RULE_LOGITS)),
        DataFrame({"text": copies, "text_pair": [as_typed(text, random) for text in copies], "score": 6.0}),
    ]
    return mistyped(parts, random)


def last_rows(scored: DataFrame, rules: DataFrame, quora: DataFrame, share: float) -> DataFrame:
    scored = scored.assign(score=targets(scored, LAST_COSINE_SHARE))
    parts = [
        scored.sample(int(share * 80_000), random_state=0),
        quora.assign(score=quora.label.map(QUORA_LOGITS)).sample(int(share * 45_000), random_state=0),
        rules.assign(score=rules.label.map(LAST_RULE_LOGITS)).sample(int(share * 35_000), random_state=0),
        long_pairs(scored, share),
    ]
    return mistyped(parts, Random(0))


def mistyped(parts: list[DataFrame], random: Random) -> DataFrame:
    """Only now, so that the teacher's verdict is of what was meant."""
    rows = pandas.concat(parts)[["text", "text_pair", "score"]]
    typed = [as_typed(text, random) if random.random() < TYPED_SHARE else text for text in rows.text]
    return rows.assign(text=typed, score=rows.score.round(1))


def write_vectors(texts: list[str], path: Path) -> None:
    """For the commonest words: the encoder's input vector, beside its output for the word alone."""
    split = splitter(BiMPMTokenizer.from_words([], whole_codes=True).backend_tokenizer)
    counts = Counter(dict.fromkeys(split(" ".join(MEANINGS)), len(texts)))
    for piece, count in Counter(" ".join(texts).split()).items():
        counts.update(dict.fromkeys(split(piece), count))
    words = [word for word, _ in counts.most_common(WORDS)]
    inputs = load_vectors(ENCODER, max_words=0, needed=words)
    halves = [inputs.vectors, SentenceTransformer(ENCODER).encode(inputs.words, batch_size=512)]
    vectors = reduce_width(np.hstack([unit(half - half.mean(0)) for half in halves]), WORD_SIZE)
    with staged(path) as unfinished, unfinished.open("w", encoding="utf-8") as file:
        for word, vector in zip(inputs.words, WORD_NORM * unit(vectors), strict=True):
            print(word, *(f"{value:.4f}" for value in vector), file=file)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@torch.no_grad()
def with_two_classes(student: Path) -> torch.nn.Module:
    """The student's score is the logit of a duplicate."""
    model = load_model(student)
    config, old, new = model.config, model.head.output, torch.nn.Linear(model.head.output.in_features, 2)
    halves = torch.tensor([-0.5, 0.5])
    new.weight.copy_(halves[:, None] * old.weight * config.score_scale)
    new.bias.copy_(halves * (old.bias * config.score_scale + config.score_mean))
    model.head.output = new
    config.update(DUPLICATES.head_config() | {"score_mean": 0.0, "score_scale": 1.0})
    # Whoever trains on from here has fewer pairs.
    config.update({"freeze_word_vectors": True, "dropout": 0.1, "typo_rate": COMPACT.config["typo_rate"]})
    config.sources = [f"vectors: {ENCODER}", f"teacher: a BiMPM on {ENCODER}"]
    return model


def finish(student: Path, validation: DataFrame, output: Path) -> None:
    model, tokenizer = with_two_classes(student), BiMPMTokenizer.from_pretrained(student)
    logits = scorer_of(model, tokenizer).logits(validation.to_numpy())
    calibrate(model, logits, validation.label.to_numpy(copy=True))
    model.head.output.bias.data[1] += LENIENCY
    tokenizer.save_pretrained(output)
    model.half().save_pretrained(output)
    model.config.dtype = torch.float32  # stored small, loaded whole
    model.config.save_pretrained(output)
    shutil.copy(BUNDLED / CARD_FILE, output)


def build(data: Path, work: Path, output: Path, share: float) -> None:
    validation = pairs_in(data / "quora", "validation")
    pairs = kept(work / "pairs.parquet", lambda: source_pairs(data, share))
    rules = kept(work / "rules.parquet", lambda: without_judged(ruled(pairs, int(share * RULE_PAIRS)), data))
    teacher = trained(
        work / "teacher",
        lambda: {"train": teachers_rows(pairs, rules, share), "validation": validation[:2000]},
        encoder=ENCODER,
        config={"dropout": 0.1, "state_dropout": 0.2},
        epochs=2,
        batch_size=128,
    )
    scored = kept(work / "scored.parquet", lambda: without_judged(all_scored(teacher, pairs, work), data))
    if not (vectors := work / "vectors.txt").exists():
        write_vectors(texts_of(pairs), vectors)
    quora = pairs[pairs.source == "quora"].dropna()
    recipe = {"task": "scores", "preset": replace(COMPACT, calibrated=False), "epochs": 1, "batch_size": 256}
    student = trained(
        work / "student",
        lambda: {"train": students_rows(scored, rules, quora)},
        vectors=vectors,
        config=STUDENT,
        learning_rate=3e-3,
        **recipe,
    )
    last = trained(
        work / "last",
        lambda: {"train": without_judged(last_rows(scored, rules, quora, share), data)},
        from_model=student,
        learning_rate=7e-4,
        **recipe,
    )
    finish(last, validation, output)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder for each set")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--share", type=float, default=1, help="of each source, to try a change quickly")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)
    build(**vars(parser.parse_args()))
