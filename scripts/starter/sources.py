"""The texts and labelled pairs that the starter learns from, less all that it is judged on."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas
from pandas import DataFrame

import bimpm_hf
from bimpm_hf.search.neighbours import neighbour_pairs

HELD_OUT = ("banking77", "hwu64", "mrpc", "sick", "stsb")
EVERYDAY = Path(__file__).parents[2] / "benchmarks"
LONGEST = 200  # characters of a text
YES = ("paraphrase", "duplicate")


class Source(NamedTuple):
    rows: int  # the most to take
    scored: int  # the most texts whose pairs the teacher scores; reading them is most of its time
    neighbours: int  # pairs to mine for each of those
    trust: float = 0  # how far a label may move the teacher's logit; with 0, labels are not used
    labelled: int = 0  # the most pairs that the teacher learns from


SOURCES = {
    "quora": Source(400_000, 0, 0, trust=7, labelled=40_000),  # its labels say enough
    "snli": Source(60_000, 25_000, 2, trust=4, labelled=7_500),
    "paws_wiki": Source(9_000, 6_000, 0, trust=4, labelled=2_500),
    "mqr": Source(5_000, 8_000, 3, trust=4, labelled=2_000),
    "stackexchange_travel_links": Source(10_000, 5_000, 4, trust=2, labelled=1_000),
    "squad_train_part": Source(8_000, 4_000, 1),
    "wordnet_definitions": Source(40_000, 25_000, 3),
    # Groups of one meaning or intent
    "tatoeba_paraphrases": Source(24_000, 24_000, 6, trust=4, labelled=20_000),
    "sgd": Source(50_000, 20_000, 4, trust=3, labelled=15_000),
    "sgd_x": Source(3_000, 3_000, 12, trust=4, labelled=4_000),
    "bitext_support": Source(6_000, 6_000, 12, trust=5, labelled=7_500),
    "dstc11_intents": Source(3_000, 3_000, 25, trust=5, labelled=4_500),
    "nlupp": Source(2_000, 2_000, 25, trust=4, labelled=2_500),
    "ms_chitchat": Source(9_000, 9_000, 10, trust=3, labelled=7_500),
    "webquestions": Source(2_000, 2_000, 5, trust=4, labelled=2_000),
    "disease_synonyms": Source(8_000, 4_000, 2, trust=2, labelled=1_500),
    "esco_job_titles": Source(15_000, 8_000, 3, trust=2, labelled=1_500),
    "coco_captions": Source(30_000, 15_000, 5, trust=1, labelled=2_500),
    # Plain texts
    "tatoeba_text": Source(120_000, 45_000, 6),
    "stackexchange_titles": Source(115_000, 40_000, 6),
    "query_wellformedness": Source(25_000, 20_000, 6),
    "wordnet_examples": Source(40_000, 20_000, 5),
    "sgd_text": Source(15_000, 5_000, 5),
    "snips": Source(14_000, 8_000, 6),
    "taskmaster4": Source(9_000, 6_000, 6),
    "nq_open": Source(16_000, 10_000, 5),
    "simplequestions": Source(10_000, 4_000, 4),
    "medquad_questions": Source(8_000, 4_000, 5),
    "fever_claims": Source(16_000, 10_000, 4),
    "wikipedia_sentences": Source(14_000, 6_000, 3),
}


def plain(text: str) -> str:
    return re.sub(r"\W+", "", text.lower())


def read(path: Path) -> DataFrame:
    return pandas.read_json(path, lines=True, dtype=False)


def sides(rows: DataFrame) -> list[str]:
    return [name for name in ("text", "text_pair") if name in rows]


def texts_of(rows: DataFrame) -> list[str]:
    return list(dict.fromkeys(rows[sides(rows)].to_numpy().ravel()))


def pairs_in(folder: Path, split: str) -> DataFrame:
    return bimpm_hf.load_pairs(folder / f"{split}.jsonl.gz")["train"].to_pandas()[
        ["text", "text_pair", "label"]
    ]


def judged_texts(data: Path) -> set[str]:
    tables = [read(path) for name in HELD_OUT for path in (data / name).glob("*.jsonl.gz")]
    tables += [pandas.read_csv(path) for path in EVERYDAY.glob("everyday_*.csv")]
    return {plain(value) for rows in tables for value in rows.to_numpy().ravel() if isinstance(value, str)}


def without_judged(rows: DataFrame, data: Path) -> DataFrame:
    """For made pairs. Quora's splits share questions, so of those only whole pairs are left out."""
    texts = judged_texts(data)
    quora = pandas.concat(pairs_in(data / "quora", split) for split in ("validation", "test"))
    quora = quora[["text", "text_pair"]].map(plain)
    pairs = [*(quora.text + " " + quora.text_pair), *(quora.text_pair + " " + quora.text)]
    forms = pandas.Series({text: plain(text) for text in texts_of(rows)})
    first, second = rows.text.map(forms), rows.text_pair.map(forms)
    return rows[~(first.isin(texts) | second.isin(texts) | (first + " " + second).isin(pairs))]


def paraphrase_labels(name: str, rows: DataFrame) -> pandas.Series:
    """1, 0, or NaN where the source's label says neither."""
    if name == "quora":
        return rows.label
    if name == "snli":  # an entailed statement of about the same length is taken for a paraphrase
        is_as_long = (rows.text.str.len() / rows.text_pair.str.len()).between(0.75, 1.33)
        return rows.label.map({0: 1, 2: 0}).where(is_as_long | (rows.label == 2))
    return rows.label.map(dict.fromkeys(YES, 1) | {"not_paraphrase": 0})


def pairs_from(name: str, rows: DataFrame) -> Iterator[DataFrame]:
    if "group" in rows:
        mined = bimpm_hf.mine_pairs(rows, task="groups")["train"].to_pandas()
        # Small sets of intents are nearest to what users have, so all their pairs count.
        share = min(1, max(len(rows), 10_000) / len(mined))
        yield mined.groupby("label").sample(frac=share, random_state=0).query("label == 0")
        yield mined.query("label == 1").sample(frac=min(1, 3 * share), random_state=0)
    elif "text_pair" in rows:
        yield rows.assign(label=paraphrase_labels(name, rows))
    # An index retrieves by spelling, so the starter meets many pairs that are alike in that alone.
    texts = texts_of(rows)
    count = len(texts) if sides(rows) == ["text"] else len(texts) // 10
    yield DataFrame(neighbour_pairs(texts, texts, count, set(), seed=0), columns=["text", "text_pair"])


def source_pairs(data: Path, share: float) -> DataFrame:
    """The columns `source`, `text`, `text_pair` and `label`, which may be missing."""
    judged, parts = judged_texts(data), []
    for name, source in SOURCES.items():
        path = data / "open" / f"{name}.jsonl.gz"
        rows = read(path) if path.exists() else pairs_in(data / name, "train")
        usable = rows[sides(rows)].map(
            lambda text: 0 < len(plain(text)) < LONGEST and plain(text) not in judged
        )
        rows = rows[usable.all(axis=1)]
        count = min(len(rows), int(share * source.rows))
        rows = rows.head(count) if "group" in rows else rows.sample(count, random_state=0)
        parts += [part.assign(source=name) for part in pairs_from(name, rows)]
    return without_judged(pandas.concat(parts)[["source", "text", "text_pair", "label"]], data)
