"""Which columns are read, in layouts of many shapes."""

from collections import Counter

import pytest
from helpers import task_of

from bimpm_hf import load_pairs
from bimpm_hf.errors import InputError

# A layout is written as name:kind for each column.
KINDS = {
    "first": lambda n: f"first text {n}",
    "second": lambda n: f"second text {n}",
    "word1": lambda n: f"first{n}",
    "word2": lambda n: f"second{n}",
    "question": lambda n: f"first text {n // 3}",
    "prose": lambda n: f"some other words {n}",
    "label": lambda n: n % 2,
    "yesno": lambda n: ["no", "yes"][n % 2],
    "names": lambda n: ["apart", "close"][n % 2],
    "other": lambda n: 1 - n % 2,
    "genre": lambda n: ["fiction", "travel", "letters"][n % 3],
    "count": lambda n: n,
    "id": lambda n: 7919 * n % 1009,
    "group": lambda n: n // 3,
}


@pytest.fixture
def load(tmp_path):
    def write_and_load(layout, **options):
        names, kinds = zip(*(column.split(":") for column in layout.split()), strict=True)
        rows = [names] * any(names) + [[KINDS[kind](n) for kind in kinds] for n in range(24)]
        (tmp_path / "pairs.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return load_pairs(tmp_path / "pairs.tsv", **options)["train"]

    return write_and_load


@pytest.mark.parametrize(
    "layout",
    [
        "hypothesis:second label:label premise:first",
        "index:count promptID:id genre:genre sentence1_parse:prose sentence2_parse:prose "
        "sentence1:first sentence2:second label1:other gold_label:label",
        "index:count sentence:second question:first label:yesno",
        "index:count genre:genre source1:genre source2:genre sentence1:first sentence2:second score:label",
        "passage:second query:first relevant:yesno",
        "qid:count pid:id query:first title:prose passage:second rank:count rel:label",
        "passage:second answer:yesno question:first",
        "id:count qid1:group qid2:id question2:second question1:first is_duplicate:label",
        "text_b:second text_a:first score:other label:label label_text:names",
        "title_right:second title_left:first id_left:id id_right:id matches:label",
        "source:first target:second y:label",
        "s1:first s2:second comment:prose outcome:names",
        "Ticket:first Artikel:second Nr:count Treffer:label",
        "customer_question:first faq_answer:second reviewer_notes:prose ok:yesno",
        "word1:word1 word2:word2 same:label",
        "Ticket:first Artikel:second relevant:names",
        "Ticket:first Artikel:second correct:yesno",
        "question:first answer:second group:genre label:label",
        ":first :second :names",
        ":label :id :id :first :second",
        ":count :genre :first :second :yesno",
        ":word1 :word2 :label",
    ],
)
def test_layouts_read_without_options(load, layout):
    data = load(layout)
    assert task_of(data) == "classes"
    assert [row["text"][:5] + row["text_pair"][:6] for row in data] == ["firstsecond"] * 24
    assert data["label"][:] == [0, 1] * 12


@pytest.mark.parametrize(
    "layout",
    [
        "index:count sentence1:first sentence2:second",
        "pairID:id genre:genre sentence1:first sentence2:second",
        "Frage:first Antwort:second",
        ":first :second",
        ":first :second :id",
        ":group :id :first :second",
    ],
)
def test_ids_and_genres_are_no_labels(load, layout):
    data = load(layout)
    assert data.column_names == ["text", "text_pair"]
    assert data["text_pair"][:] == [f"second text {n}" for n in range(24)]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("s1:first s2:second score:other judgment:names", "'score', 'judgment'.*columns='s1,s2,score"),
        ("question:first context:prose answer:second label:label", "'question', 'context', 'answer'"),
        (":first :second :label :other", "columns='0,1,3"),
        ("text:first label:label", "Expected two columns of text"),
    ],
)
def test_ambiguity_names_the_candidates(load, layout, message):
    with pytest.raises(InputError, match=message):
        load(layout)


@pytest.mark.parametrize("columns", ["S2,s1,judgment", "1,0,3", (1, "s1", "3")])
def test_columns_by_name_or_position(load, columns):
    data = load("s1:first s2:second score:other judgment:names", columns=columns)
    assert data[1] == {"text": "second text 1", "text_pair": "first text 1", "label": 1}


@pytest.mark.parametrize(
    ("columns", "message"), [("s1,s3", "no column 's3'.*'s1', 's2'"), ("0,0", "different"), ("s1", "TEXT,")]
)
def test_wrong_columns(load, columns, message):
    with pytest.raises(InputError, match=message):
        load("s1:first s2:second", columns=columns)


def test_groups(load):
    groups = [n // 3 for n in range(24)]
    assert load("QueryId:group query:question doc:second label:label")["group"][:] == groups
    assert load("batch:group s1:first s2:second label:label", group="batch")["group"][:] == groups
    assert load("query:question doc:second label:label", task="ranking")["group"][:] == groups
    assert "group" not in load("query:question doc:second label:label").features
    assert "group" not in load("qid:group query:question doc:second label:label", task="classes").features


@pytest.mark.parametrize(
    ("name", "task", "counts"),
    [
        ("quora_duplicate_questions.tsv", "classes", [128, 71]),
        ("quora-kaggle-train.csv", "classes", [15, 15]),
        ("quora-paper-dev.tsv", "classes", [100, 100]),
        ("glue-qqp-train-sample.tsv", "classes", [16, 16]),
        ("msr_paraphrase_test.txt", "classes", [65, 134]),
        ("glue-mrpc-train.tsv", "classes", [58, 141]),
        ("snli_1.0_dev.jsonl", "classes", [69, 66, 64]),
        ("snli_1.0_dev.txt", "classes", [69, 65, 64]),
        ("WikiQA-train.tsv", "ranking", [191, 8]),
        ("WikiQA-train.txt", "ranking", [192, 8]),
        ("atec_nlp_sim_train.csv", "classes", [159, 41]),
    ],
)
def test_published_layouts(shared_data, name, task, counts):
    data = load_pairs(shared_data / "layouts" / name)["train"]
    assert task_of(data) == task
    assert Counter(data["label"]) == dict(enumerate(counts))
    assert not data[0]["text"].startswith(("\ufeff", "("))


def test_published_scores_equal_their_clean_copy(shared_data):
    published = load_pairs(shared_data / "layouts" / "sts-test.csv")["train"]
    clean = load_pairs(shared_data / "stsb", split="test")["test"]
    assert len(published) == 1379
    assert published.to_dict() == clean.to_dict()


def test_published_layouts_without_one_label(shared_data):
    assert load_pairs(shared_data / "layouts" / "glue-rte-test.tsv")["train"].shape == (199, 2)
    with pytest.raises(InputError, match=r"relatedness_score.*entailment_judgment.*`columns="):
        load_pairs(shared_data / "layouts" / "SICK_train.txt")
