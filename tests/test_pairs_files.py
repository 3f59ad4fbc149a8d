"""Formats, encodings and dialects: what is written by the standard library must come back exactly."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bimpm_hf.errors import InputError
from bimpm_hf.pairs.datasets import load_pairs
from bimpm_hf.tables.table import MAX_CELL_LENGTH

NAMES = ["sentence1", "sentence2", "label"]
ROWS = [
    ["Where is the café, Ann?", 'He said "go left" twice', 1],
    ["NA", "null", 0],
    ["007", "2020-01-01", 1],
    ["It’s one line\nand another", "-", 0],
    ["None of it; not a bit", "1.50", 1],
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
CLEAN = "s1,s2,label\nA cat sat,A dog ran,1\nIt is late,It is dark,0\n"


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def rows_of(source, **options):
    return [list(row.values()) for row in load_pairs(source, **options)["train"]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="pairs[1].csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize("delimiter", ",\t;|")
@pytest.mark.parametrize("header", [[NAMES], [["Frage", "Antwort", "passt"]], []])
def test_delimited_text(read, delimiter, header):
    assert read(delimited(header + ROWS, delimiter=delimiter)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert read(delimited([NAMES, *ROWS]).encode(encoding)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "pair"),
    [
        ("cp1251", ["Сколько вам лет и где вы живёте?", "Какой у вас возраст и адрес?"]),
        ("gb18030", ["今天的天气怎么样，会不会下雨", "请问明天北京的天气预报是什么"]),
        ("shift_jis", ["今日の天気はどうですか", "明日は雨が降りますか"]),
    ],
)
def test_encodings_of_other_scripts(read, encoding, pair):
    assert read(delimited([NAMES[:2], pair, pair]).encode(encoding)) == [pair, pair]


@pytest.mark.parametrize(
    "content",
    [
        "".join(json.dumps(record) + "\n\n" for record in RECORDS),
        "".join(json.dumps(row) + "\n" for row in ROWS),
        json.dumps(RECORDS, indent=2),
        json.dumps(ROWS),
        json.dumps({"version": 2, "data": RECORDS}),
        json.dumps({name: [record[name] for record in RECORDS] for name in NAMES}),
        *(
            pandas.DataFrame(RECORDS).to_json(orient=orient)
            for orient in ("columns", "split", "index", "table")
        ),
    ],
)
def test_json_layouts(read, content):
    assert read(content, "pairs.json") == ROWS


def test_parquet(read):
    assert read(pandas.DataFrame(RECORDS).to_parquet(), "pairs.parquet") == ROWS


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_workbook_with_a_cover_a_title_and_typed_cells(read):
    rows = [["Our pairs"], [], NAMES, *ROWS, [1984, datetime.date(2020, 1, 2), True], ["no", "label"]]
    content = workbook(cover=[["Read me"]], pairs=rows)
    assert read(content, "pairs.xlsx") == [*ROWS, ["1984", "2020-01-02", 1]]


def test_workbook_with_two_tables_needs_a_choice(read):
    content = workbook(old=[NAMES, *ROWS[:2]], new=[NAMES, *ROWS])
    with pytest.raises(InputError, match=r"'old', 'new'.*`sheet=`"):
        read(content, "pairs.xlsx")
    assert read(content, "pairs.xlsx", sheet="New") == read(content, "pairs.xlsx", sheet="1") == ROWS


def zipped(content, *names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names or ["__MACOSX/._pairs.csv", "README.txt", "pairs.csv"]:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("GZ", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_compression(read, suffix, compress):
    content = compress(delimited([NAMES, *ROWS]).encode())
    assert read(content, f"pairs.csv.{suffix}") == ROWS
    with pytest.raises(InputError, match="damaged or cut off"):
        read(content[:-20], f"pairs.csv.{suffix}")


@pytest.mark.parametrize(("offset", "value"), [(8, 1), (10, 9)], ids=["password", "deflate64"])
def test_a_whole_zip_that_cannot_be_read_is_not_called_damaged(read, offset, value):
    content = bytearray(zipped(delimited([NAMES, *ROWS]), "pairs.csv"))
    content[content.rindex(b"PK\x01\x02") + offset] = value  # the member's flags, or its method
    with pytest.raises(InputError, match="unpack it first"):
        read(bytes(content), "pairs.zip")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace(",", ", "),
        CLEAN.replace("s1,s2,label", " S1 ,S2,LABEL"),
        CLEAN.replace("1\nIt", "1\n,,\n  \ns1,s2,label\nIt"),
        CLEAN.replace("s1,s2,label", "0,1,2"),
        "Our pairs,,\nExported:,today,\n\n" + CLEAN + "Total,,1\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == [["A cat sat", "A dog ran", 1], ["It is late", "It is dark", 0]]


@pytest.mark.parametrize("header", ["句子1,句子2,标签", "foo,bar,baz"])
def test_unknown_names_above_named_labels(read, header):
    assert read(f"{header}\ncat,kitten,same\nhat,fox,different\n") == [
        ["cat", "kitten", 1],
        ["hat", "fox", 0],
    ]


def test_names_win_over_contents_that_look_like_labels(read):
    assert read("text,text_pair,label\n007,yes,1\n1.5,no,0\n") == [["007", "yes", 1], ["1.5", "no", 0]]


def test_stray_quotes_in_tabbed_text_swallow_nothing(read):
    rows = [['"Not so, he said', 'a 5" disk', 1], ['"Yes," she said.', 'It was "fine"', 0]] * 3
    assert read("".join("\t".join(map(str, row)) + "\n" for row in [NAMES, *rows])) == rows


def test_late_stray_quotes_swallow_nothing(read):
    content = f"{'some words ' * 50}\tan answer\t1\n" * 2000 + '"So he said\tb c\t0\na 5"\tb c\t1\n'
    with pytest.raises(InputError, match=r"line 2001: .*`quoting=False`"):
        read(content)
    assert read(content, quoting=False)[-1] == ['a 5"', "b c", 1]


@pytest.mark.parametrize("delimiter", ",\t")
def test_first_quote_and_first_accent_come_late(read, delimiter):
    rows = [[f"question {n} " * 30, f"answer {n}", n % 2] for n in range(3000)] + ROWS
    assert read(delimited([NAMES, *rows], delimiter=delimiter)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + '"two\nlines",b,1\nwell, then,b,1\n', "line 6: expected 3 fields, found 4"),
        (CLEAN + "one text,1\n", "line 4: there is no field for 'label'"),
        (CLEAN + '"a, b",c,1\n"d, e",f,0\n"cut off,', "line 6: a quoted field"),
        (CLEAN + "a,b,#DIV/0!\n", "line 4: expected a number as the label, found '#DIV/0!'"),
        (CLEAN + "a" * (MAX_CELL_LENGTH + 1) + ",b,1\n", "line 4: .* 1,000,000 characters"),
        ("Is it so?,It is not so.,about 1\nA cat sat,A dog ran,1\n", "line 1 may be a header"),
        ('{"s1": "a", "s2": "b"}\n{"s1": "a", \n', "line 2: invalid JSON"),
        ('{"s1": "a", "s2": "b"}\n{"s1": "a"}\n', "line 2: there is no field for 's2'"),
        ('{"s1": "a", "s2": "b"}\n{"s1": "a", "s2": "\\ud83d"}\n', "line 2: .* surrogate"),
        ('{"s1": "a", "s2": "b"}\n["a", "b"]\n', "line 2: expected an object"),
        ("", "is empty"),
        ("s1,s2,label\n", "has no rows"),
        (bytes(range(256)) * 4, "is not text"),
        (b"PAR1 and no more", "damaged or cut off"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_files_get_one_line_that_says_where(read, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(content)
    assert "\n" not in str(error.value)


def test_wrong_encoding_names_the_line(read):
    with pytest.raises(InputError, match=r"line 4: this is not utf-8 text.*`encoding=`"):
        read((CLEAN + "café au lait,b,1\n").encode("cp1252"), encoding="utf-8")


def test_archive_of_several_files_is_refused(read):
    with pytest.raises(InputError, match="found 2; unpack"):
        read(zipped(CLEAN, "train.csv", "test.csv"), "pairs.zip")


def test_options_override_the_dialect(read):
    content = 'question~answer\n"a"~b c\n'
    assert read(content, delimiter="~", quoting="no", header="no") == [["question", "answer"], ['"a"', "b c"]]
    assert read(content, delimiter="~", quoting="yes") == [["a", "b c"]]


pieces = st.sampled_from([*"\"',;\t\n\\|é字 ", "\r\n", ", ", "word", "two words", "NA", "007", "=1"])
texts = st.lists(pieces, max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(texts, texts), max_size=6), st.sampled_from(",\t;"), st.sampled_from([0, 1, 2]))
def test_any_text_survives_a_csv_writer(tmp_path_factory, pairs, delimiter, quoting):
    rows = [["A cat sat", "A dog ran", 0], *([*pair, 1] for pair in pairs)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(delimited([NAMES, *rows], delimiter=delimiter, quoting=quoting).encode())
    assert rows_of(path) == rows
