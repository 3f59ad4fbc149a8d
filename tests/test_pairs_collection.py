"""Collections of texts or records, and review files read back as pairs."""

import io
import json

import openpyxl
import pandas
import pytest
from datasets import Dataset

from bimpm_hf import InputError, load_pairs
from bimpm_hf.pairs.collection import read_collection
from bimpm_hf.tables.writing import write_rows

TEXTS = ["Well, is it open?", "", '"Late" again, why', "NA", "It costs 1,000, no?"]
COLUMN = pandas.DataFrame({"Questions": TEXTS})
TICKETS = pandas.DataFrame(
    {"ticket_id": list("abcde"), "opened": "2024-03-01 10:00", "Anliegen": TEXTS, "votes": 2}
)
SHOPS = [
    {"id": 7, "name": "Blue Cafe", "city": "Bern", "zip": 3011},
    {"id": 8, "name": "Oak", "city": None, "zip": 1},
]


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([row or None])
    book.save(content)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_collection(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\r\n".join(TEXTS)),
        ("a.csv", COLUMN.to_csv(index=False)),
        ("a.csv", COLUMN.to_csv(index=False, header=False)),
        ("a.csv", COLUMN.to_csv()),
        ("a.csv", TICKETS.to_csv(index=False, sep=";")),
        ("a.txt", TICKETS.to_csv(index=False, sep="\t")),
        ("a.csv", TICKETS.assign(opened="5 Mar 2024").to_csv(index=False)),
        ("a.json", json.dumps(TEXTS)),
        ("a.jsonl", "\n".join(map(json.dumps, TEXTS))),
        ("a.jsonl", TICKETS.to_json(orient="records", lines=True)),
        ("a.parquet", TICKETS.to_parquet()),
        ("a.xlsx", workbook(["text", *TEXTS])),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_files_with_a_lone_text(read, name, content):
    collection = read(name, content)
    assert (collection.texts, len(collection.columns), len(collection.rows)) == (TEXTS, 1, len(TEXTS))


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "texts", [["Hi, is it open?", "Well, no"], ["Reset password", "Где, когда?"], ["Hi"]]
)
def test_commas_and_short_first_lines_are_text(read, name, texts):
    assert read(name, "\n".join(texts) + "\n").texts == texts


@pytest.mark.parametrize(
    "source",
    [
        TEXTS,
        iter(TEXTS),
        [text or None for text in TEXTS],
        COLUMN["Questions"].replace("", None),
        TICKETS.assign(embedding=[[0.5, 1]] * 5),
        Dataset.from_pandas(TICKETS),
        [{"text": text, "status": "on hold"} for text in TEXTS],
    ],
)
def test_objects_with_a_lone_text(source):
    assert read_collection(source).texts == TEXTS


def test_a_table_with_spaces_after_its_commas(read):
    assert read("a.csv", "id, Anliegen\n1, Is it open\n2, Is it far\n").texts == ["Is it open", "Is it far"]


def test_several_columns_are_a_record(read):
    shops = read("a.csv", pandas.DataFrame(SHOPS).to_csv(index=False))
    assert (shops.texts, shops.columns) == (["Blue Cafe Bern 3011", "Oak 1"], ["name", "city", "zip"])
    assert (shops.names, shops.rows[1]) == (["id", "name", "city", "zip"], ["8", "Oak", "", "1"])
    for options in ({"columns": "city+name"}, {"columns": [2, "name"]}, {"fields": ["City", "name"]}):
        assert read_collection(SHOPS, **options).texts == ["Bern Blue Cafe", "Oak"]
    grouped = read_collection(SHOPS, group="city")
    assert (grouped.texts, grouped.groups) == (["Blue Cafe", "Oak"], ["Bern", ""])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "is empty"),
        (COLUMN[:0], {}, "is empty"),
        (SHOPS, {"fields": ["name", "street"]}, "lacks 'street'"),
        (SHOPS, {"group": "intent"}, "no column 'intent'"),
        ([{"id": 1, "price": 2, "size": 3}], {}, "Expected a column of text"),
        (["\ud83d"], {}, "surrogate"),
    ],
)
def test_bad_collections(source, options, message):
    with pytest.raises(InputError, match=message):
        read_collection(source, **options)


@pytest.mark.parametrize("content", ["", "\n\n", "text\n", "id,text\n"])
def test_empty_files(read, content):
    with pytest.raises(InputError, match="is empty"):
        read("a.csv", content)


@pytest.mark.parametrize(
    "sides", [["text", "text_pair"], ["left_text", "right_text", "left_tag", "right_tag"]]
)
@pytest.mark.parametrize("in_excel", [False, True])
def test_a_partly_filled_review_file_is_training_data(tmp_path, sides, in_excel):
    path, names = tmp_path / "review.csv", ["corpus_id", *sides, "score", "label"]

    def load(*labels):
        rows = [
            [n, f"=why {n}", "- so it is", *[""] * (len(sides) - 2), 0.25, label]
            for n, label in enumerate(labels)
        ]
        write_rows(path, names, rows)
        if in_excel:
            path.write_text(path.read_text().replace(",", ";").replace("0.25", "0,25"), "utf-8-sig")
        return load_pairs(path)["train"].to_dict()

    assert load("", "yes", "", "0") == {
        "text": ["=why 1", "=why 3"],
        "text_pair": ["- so it is"] * 2,
        "label": [1, 0],
    }
    assert "label" not in load("", "")


def test_a_title_above_one_column_is_not_taken_for_a_row(tmp_path):
    (path := tmp_path / "faq.csv").write_text("Export of March 3\n\nQuestion\nIs it open?\nIs it free?\n")
    with pytest.raises(InputError, match="line 3: 'Question' may be a header"):
        read_collection(path)
    assert len(read_collection(path, header=False)) == 5


@pytest.mark.parametrize(("column", "first"), [("intent", "refund"), ("cluster_id", "Refund")])
def test_letter_case_tells_only_ids_apart(column, first):
    names = ["Refund", "refund", "refund ", "a1", "A1"]
    rows = [{"text": f"question {row}", column: name} for row, name in enumerate(names)]
    assert read_collection(rows, group=column).groups == [first, "refund", "refund", "a1", "A1"]
