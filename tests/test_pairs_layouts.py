"""Data that is not labelled pairs: groups, matches, triplets, grades, BEIR's layout and plain texts."""

import json

import pytest

from bimpm_hf import InputError, load_pairs
from bimpm_hf.pairs.inspection import describe_pairs
from bimpm_hf.pairs.layouts import read_data
from bimpm_hf.pairs.matches import Matches
from bimpm_hf.tables.options import ReadOptions

THINGS = ["kettle", "lamp", "oven", "clock", "radio", "fridge"]
ASKED = [f"How do I {verb} my {thing}?" for thing in THINGS for verb in ("wash", "mend")]
INTENTS = ["washing", "Mending things"] * 6
RIGHT, WRONG, OTHER = ([f"{start} {n}." for n in range(12)] for start in ("Do so", "Not so", "Nor so"))


def table(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def read(source, **options):
    return read_data(source, ReadOptions(**options), may_be_plain=True)["train"]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(
            content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        )
    return folder


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"text": ASKED, "category": INTENTS}, {}),
        ({"Intent": INTENTS, "id": range(12), "Utterance": ASKED}, {}),
        ({"text": ASKED, "label": [3, 4] * 6, "label_text": INTENTS}, {}),
        ({"Anliegen": ASKED, "Ziel": INTENTS}, {"group": "Ziel"}),
        ({"Anliegen": ASKED, "Ziel": INTENTS}, {"task": "groups"}),
        ({"question": ASKED, "answer": RIGHT, "intent": INTENTS}, {"columns": "question,intent"}),
        ({"question": ASKED, "answer": RIGHT, "intent": INTENTS}, {"columns": "question", "group": "intent"}),
    ],
)
def test_texts_in_groups(columns, options):
    data = load_pairs(table(**columns), **options)
    assert data["train"].to_dict() == {"text": ASKED, "group": INTENTS}
    assert read(data).groups == INTENTS


def test_two_columns_of_groups_are_asked_about():
    with pytest.raises(InputError, match=r"'topic', 'intent'; name it with `group=`"):
        load_pairs(table(text=ASKED, topic=sorted(INTENTS), intent=INTENTS))


def test_labelled_pairs_stay_so_whatever_their_columns_are_called():
    by_intent = load_pairs(table(question=ASKED, answer=RIGHT, intent=["wash", "mend"] * 6))["train"]
    assert (by_intent["text_pair"], by_intent["label"]) == (RIGHT, [1, 0] * 6)
    for name in ("positive", "negative", "match"):
        assert load_pairs(table(s1=ASKED, s2=RIGHT, **{name: [0, 1] * 6}))["train"]["label"] == [0, 1] * 6
    assert load_pairs(table(query=ASKED, positive=RIGHT, label=[0, 1] * 6))["train"]["label"] == [0, 1] * 6


def test_a_category_is_a_second_text_only_if_the_label_varies_within_it():
    fits = load_pairs(table(text=ASKED, category=INTENTS, label=[0, 0, 1, 1] * 3))["train"]
    assert fits["text_pair"] == INTENTS
    with pytest.raises(InputError, match="name it with `group=`"):
        load_pairs(table(text=ASKED, category=INTENTS, label=[1, 2, 3, 4] * 3))


def test_a_text_may_have_several_groups_or_none():
    matches = Matches.of(
        read(table(text=["a b", "a b ", "c d", "e f", " "], intent=["x", "y", "x", None, "x"]))
    )
    assert matches.answers == {"a b": ["x", "y"], "c d": ["x"], "e f": []}
    assert (matches.collection, matches.groups) == (["a b", "a b", "c d"], ["x", "y", "x"])


def test_a_group_can_stand_for_no_match():
    assert read(table(text=ASKED, intent=INTENTS), unlabelled="washing").groups == ["", INTENTS[1]] * 6


def test_two_columns_are_matches_only_by_their_names_or_on_request():
    assert not read(table(question=ASKED, answer=RIGHT)).is_labelled
    expected = {query: [answer] for query, answer in zip(ASKED, RIGHT, strict=True)}
    for pairs in (
        read(table(question=ASKED, answer=RIGHT), task="matches"),
        read(table(positive=RIGHT, anchor=ASKED)),
        read(table(query=ASKED, pos=[[answer] for answer in RIGHT])),
    ):
        assert pairs.are_matches and Matches.of(pairs).answers == expected


def test_labelled_pairs_as_matches_keep_their_negatives_in_the_collection():
    matches = Matches.of(read(table(s1=ASKED, s2=RIGHT, label=["no", "yes"] * 6), task="matches"))
    assert (matches.queries, matches.collection) == (ASKED[1::2], RIGHT)


@pytest.mark.parametrize(
    ("columns", "negatives"),
    [
        ({"anchor": ASKED, "positive": RIGHT, "negative": WRONG}, [WRONG]),
        ({"negative": WRONG, "answer": RIGHT, "query": ASKED}, [WRONG]),
        ({"sent0": ASKED, "sent1": RIGHT, "hard_neg": ["Not so."] * 12}, [["Not so."] * 12]),
        (
            {
                "anchor": ASKED,
                "positive": RIGHT,
                "negative_1": WRONG,
                "negative_2": OTHER,
                "negative_3": [""] * 12,
            },
            [WRONG, OTHER],
        ),
        (
            {
                "query": ASKED,
                "pos": [[text] for text in RIGHT],
                "neg": [list(both) for both in zip(WRONG, OTHER, strict=True)],
                "neg_scores": [[0.2, 0.1]] * 12,
            },
            [WRONG, OTHER],
        ),
        (
            {
                "query": ASKED,
                "positive_passages": [[{"docid": "7", "title": "", "text": text}] for text in RIGHT],
                "negative_passages": [[{"docid": "8", "title": "", "text": text}] for text in WRONG],
            },
            [WRONG],
        ),
    ],
)
def test_triplets_are_ranking_rows(columns, negatives):
    assert [tuple(row.values()) for row in load_pairs(table(**columns))["train"]] == [
        (ASKED[n], texts[n], int(texts is RIGHT), n) for n in range(12) for texts in (RIGHT, *negatives)
    ]


def test_a_query_among_several_texts_is_asked_for():
    rows = table(body=ASKED, summary=OTHER, positive=RIGHT, negative=WRONG)
    with pytest.raises(InputError, match="`columns='QUERY,POSITIVE,NEGATIVE'`"):
        load_pairs(rows)
    assert load_pairs(rows, columns="body,positive,negative")["train"]["text"][::2] == ASKED


def test_grades_keep_their_questions():
    columns = {"query": sorted(ASKED[:3] * 4), "passage": RIGHT}
    grades, questions = [3, 2, 1, 0] * 3, [0] * 4 + [1] * 4 + [2] * 4
    for data in (
        load_pairs(table(query_id=questions, **columns, relevance=grades)),
        load_pairs(table(**columns, relevance=grades)),
        load_pairs(table(query_id=questions, **columns, label=grades), task="scores"),
    ):
        assert (data["train"]["label"], data["train"]["group"]) == (grades, questions)
        assert load_pairs(data)["train"].to_dict() == data["train"].to_dict()
    assert "group" not in load_pairs(table(**columns, similarity=grades))["train"].features


BEIR = {
    "corpus.jsonl": [
        {"_id": "d1", "title": "Kettles", "text": "Wipe it."},
        {"_id": "d2", "title": "", "text": "Oil it."},
        {"_id": "d3", "title": "", "text": "Nobody asks."},
    ],
    "queries.jsonl": [{"_id": "q1", "text": "wash a kettle"}, {"_id": "q2", "text": "mend a clock"}],
}
QRELS = "query-id\tcorpus-id\tscore\n"


def test_beir_with_only_relevant_texts_is_matches_in_the_whole_corpus(tmp_path):
    matches = Matches.of(read(write(tmp_path, BEIR | {"qrels/train.tsv": QRELS + "q1\td1\t2\nq2\td2\t1\n"})))
    assert matches.answers == {"wash a kettle": ["Kettles Wipe it."], "mend a clock": ["Oil it."]}
    assert matches.collection == ["Kettles Wipe it.", "Oil it.", "Nobody asks."]


def test_beir_with_judged_negatives_is_ranking(tmp_path):
    write(tmp_path, BEIR | {"qrels/dev.tsv": QRELS + "q2\td2\t1\nq2\td3\t0\n"})
    assert load_pairs(tmp_path)["validation"].to_dict() == {
        "text": ["mend a clock"] * 2,
        "text_pair": ["Oil it.", "Nobody asks."],
        "label": [1, 0],
        "group": [0, 0],
    }
    write(tmp_path, {"qrels/test.tsv": QRELS + "q2\td9\t1\n"})
    with pytest.raises(InputError, match=r"line 2: corpus\.jsonl has no id 'd9'"):
        load_pairs(tmp_path)


def test_matches_of_linked_tables_search_the_whole_second_table(tmp_path):
    files = {
        "tableA.csv": "id,name,price\n0,red kettle,5\n",
        "tableB.csv": "id,name,price\n0,blue lamp,7\n1,kettle in red,6\n",
        "train.csv": "ltable_id,rtable_id,label\n0,1,1\n",
    }
    matches = Matches.of(read(write(tmp_path, files)))
    assert matches.answers == {"red kettle 5": ["kettle in red 6"]}
    assert matches.collection == ["kettle in red 6", "blue lamp 7"]


def test_plain_texts_are_never_what_could_be_pairs(tmp_path):
    lines = ["Well, how do I wash it?", "Is it far?", "Yes, no, or maybe"]
    write(tmp_path, {"texts.txt": "\n".join(lines), "spaced.csv": "a red bus, a blue van, 1\n" * 3})
    assert read(tmp_path / "texts.txt").texts == read(iter(lines)).texts == lines
    assert read(table(id=range(12), question=ASKED)).texts == ASKED
    assert read(table(question=ASKED, answer=RIGHT), columns="answer").texts == RIGHT
    assert read(tmp_path / "spaced.csv").text_pairs == ["a blue van"] * 3
    with pytest.raises(InputError, match="several columns of text"):
        read(table(question=ASKED, context=OTHER, answer=RIGHT))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            table(text=ASKED, intent=[*INTENTS[:-1], ""]),
            ["task groups", "2 groups of 5 to 6", "1 texts without"],
        ),
        (table(anchor=ASKED, positive=RIGHT), ["task matches", "positives 'positive'", "pairs 12"]),
        (table(anchor=ASKED, positive=RIGHT, negative=WRONG), ["task ranking", "negatives 'negative'"]),
        (ASKED, ["plain texts", "texts 12"]),
    ],
)
def test_inspect_says_what_it_found(rows, expected):
    report = " ".join(describe_pairs(rows, ReadOptions()).split())
    assert [part for part in expected if part not in report] == []


def test_notes_beside_lists_of_positives_and_negatives_are_no_pair():
    rows = table(query=ASKED, pos=[[text] for text in RIGHT], neg=[[text] for text in WRONG])
    noted = [row | {"prompt": "Find the answer to this.", "type": "normal"} for row in rows]
    assert load_pairs(noted)["train"].to_dict() == load_pairs(rows)["train"].to_dict()


def test_a_test_split_without_its_groups_does_not_stop_training(tmp_path):
    write(
        tmp_path,
        {"train.jsonl": table(text=ASKED, intent=INTENTS), "test.jsonl": table(id=range(12), text=RIGHT)},
    )
    assert read(tmp_path).groups == INTENTS
