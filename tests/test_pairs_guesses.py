"""No row is dropped, merged or relabelled on a guess: an input reads right, or is refused."""

import gzip
import io
import json
import time
import tracemalloc
import zipfile

import openpyxl
import pyarrow.parquet
import pytest

from bimpm_hf import InputError, load_pairs
from bimpm_hf.pairs.inspection import describe_pairs
from bimpm_hf.pairs.layouts import read_scored_split
from bimpm_hf.pairs.streaming import open_pairs
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.tables.writing import write_rows

HEADER = "s1,s2,label\n"


def lines(count, start=0):
    return "".join(f"a red bus {n},a blue van {n},{n % 2}\n" for n in range(start, start + count))


def rows_of(source, **options):
    return [list(row.values()) for row in load_pairs(source, **options)["train"]]


@pytest.fixture
def file(tmp_path):
    def write(content, name="pairs.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def labelled(labels, name="label", **options):
    rows = [{"s1": f"one {n}", "s2": f"two {n}", name: label} for n, label in enumerate(labels)]
    data = load_pairs(rows, **options)["train"]
    return getattr(data.features["label"], "names", None), data["label"][:]


@pytest.mark.parametrize(("utf8", "legacy"), [(5, 1), (1, 9)])
def test_mixed_encodings_are_refused(file, utf8, legacy):
    row = "Größe prüfen,Maße ändern,1\n"
    with pytest.raises(InputError, match=f"line {utf8 + 2}: this is not utf-8"):
        load_pairs(file((HEADER + row * utf8).encode() + row.encode("cp1252") * legacy))


@pytest.mark.parametrize(
    ("written", "options", "names", "labels"),
    [
        (["T", "N", "F", "t "], {}, ["f", "n", "t"], [2, 1, 0, 2]),
        (["Y", "N", "F"], {}, ["f", "n", "y"], [2, 1, 0]),
        (["true", "false", "N"], {}, ["false", "n", "true"], [2, 0, 1]),
        (["yes", "no", "true", "maybe"], {}, ["maybe", "no", "true", "yes"], [3, 1, 2, 0]),
        (["2.1", "2.10", "2.2"], {"task": "classes"}, ["2.1", "2.10", "2.2"], [0, 1, 2]),
        (["re-sign", "resign", "stay"], {}, ["re-sign", "resign", "stay"], [0, 1, 2]),
        (["Y", "n", "TRUE", "y", "n"], {}, ["n", "y"], [1, 0, 1, 1, 0]),
        ([0, 1, 2] * 20 + [-1] * 2, {}, ["0", "1", "2"], [0, 1, 2] * 20),
        ([-1, 0, 1] * 2, {"unlabelled": ""}, ["-1", "0", "1"], [0, 1, 2] * 2),
        ([0, 1, "?", "?", "NA", "NA"], {}, ["0", "1"], [0, 1]),
        (["3,250", "0,5"], {}, None, [3.25, 0.5]),
        ([1, 4, 5], {"name": "rating"}, None, [1, 4, 5]),
        ([0, 1], {"name": "score"}, ["0", "1"], [0, 1]),
    ],
)
def test_labels(written, options, names, labels):
    assert labelled(written, **options) == (names, labels)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([-1, 0, 1] * 3, "3 of 9 rows have the label '-1'.*`unlabelled=''`"),
        (["born in", "NA", "NA", "works at"], "2 of 4 rows have the label 'na'"),
        ([*range(900, 912), "1,450"], "row 13: the ',' in '1,450'"),
        ([*range(900, 912), "1.450"], "may mark thousands"),
        ([[0, 1], [1, 1]], "lists of labels.*Trainer"),
        ([{"value": 1}, {"value": 0}], r"`columns='s1,s2,label\.value'`"),
    ],
)
def test_labels_in_doubt_are_refused(written, message):
    with pytest.raises(InputError, match=message):
        labelled(written)


def test_grades_taken_as_classes_are_pointed_out(caplog):
    caplog.set_level("INFO")
    assert labelled([1, 2, 3])[0] == ["1", "2", "3"]
    assert "`task='scores'`" in caplog.text


def test_a_key_inside_an_object_can_be_named():
    rows = [{"s1": "a b", "s2": "c d", "gold": {"by": {"vote": n}}} for n in (1, 0)]
    assert rows_of(rows, columns="s1,s2,gold.by.vote") == [["a b", "c d", 1], ["a b", "c d", 0]]


@pytest.mark.parametrize(
    "rows",
    [
        [["sofa", "couch"], ["question", "query"], ["shut", "close"]],
        [["cab", "taxi"], ["text", "string"], ["label", "tag"], ["ill", "sick"]],
        [["Invoice", "Bill"], ["Where do I find my last invoice?", "How can I get the latest bill?"]],
    ],
)
def test_no_pair_is_taken_for_a_title_or_header(file, rows):
    assert rows_of(file("".join(",".join(row) + "\n" for row in rows))) == rows


def test_a_short_first_row_above_many_long_ones_is_asked_about(file):
    below = "".join(f"Where is my parcel number {n}?,Has parcel number {n} left yet?\n" for n in range(9))
    with pytest.raises(InputError, match=r"line 1 may be a header.*`header=False`"):
        load_pairs(file("Change address,Moving\n" + below))
    assert len(rows_of(file("faq_entry,Kunde\n" + below))) == 9
    assert len(rows_of(file("Mine,Yours\n" + below), columns="mine,yours")) == 9


@pytest.mark.parametrize(
    ("header", "delimiter", "pair"),
    [
        ("", ";", ["Well, is it open?", "Are you open"]),
        ("", ",", ["tea | green | 1 kg", "tea | black | 2 kg"]),
        ("text,text_pair\n", ",", ["tea|green|1kg", "tea|black|2kg"]),
        ("s1;s2\n", ";", ["red,green,blue", "cyan,pink"]),
        ("s1,s2\n", ",", ["a\tb c", "d\te f"]),
    ],
)
def test_marks_inside_texts_are_no_delimiters(file, header, delimiter, pair):
    assert rows_of(file(header + (delimiter.join(pair) + "\n") * 3)) == [pair] * 3


def test_two_possible_delimiters_are_asked_about(file):
    with pytest.raises(InputError, match="any of ',', ';'; say which with `delimiter=`"):
        load_pairs(file("Well,is it open;Are you open\n" * 3))
    assert rows_of(file("a b;c d;0,5\n" * 3)) == [["a b", "c d", 0.5]] * 3


@pytest.mark.parametrize("delimiter", ",;")
def test_two_stray_quotes_merge_no_rows(file, delimiter):
    path = file(
        (HEADER + lines(2) + 'A pipe,"Half inch ,0\nA nut,A bolt,\nA nail,Two or 3",1\n').replace(
            ",", delimiter
        )
    )
    with pytest.raises(InputError, match=r"line 4: .* whole rows"):
        load_pairs(path)
    assert len(rows_of(path, quoting=False)) == 4
    assert rows_of(file('s1,s2\n"Hi, Ann,\nwhere is it",It left\n')) == [["Hi, Ann,\nwhere is it", "It left"]]


@pytest.mark.parametrize("first", [",", ", "])
@pytest.mark.parametrize("second", [",", ", "])
def test_two_stray_quotes_merge_no_rows_that_are_spaced_unlike_the_header(file, first, second):
    rows = [first.join(['"Half inch', "A pipe", "0"]), second.join(['Two or 3"', "A nail", "1"])]
    with pytest.raises(InputError, match=r"line 4: .* whole rows"):
        load_pairs(file(HEADER + lines(2) + "\n".join(rows)))


@pytest.mark.parametrize(
    "names", ["query,doc1,doc2", "prompt,response_a,response_b", "text,summary_1,summary_2"]
)
def test_two_candidates_are_not_paired_with_each_other(file, names):
    with pytest.raises(InputError, match=f"`columns='{names.rpartition(',')[0]}'`"):
        load_pairs(file(f"{names},score\n" + "how far is it,it is near,it is blue,0.5\n" * 3))


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        (["train.csv", "train2.csv"], {"train": 4}),
        (["x.train.data", "x.dev.dat", "x.test"], {"train": 2, "validation": 2, "test": 2}),
        (["data/train-00000-of-00002-9f3a01.csv", "data/train-00001-of-00002-c07b2e.csv"], {"train": 4}),
        (["part-00000-5e1f-c000.csv", "part-00001-5e1f-c000.csv", "_SUCCESS", ".part-0.crc"], {"train": 4}),
        (["train.csv/part-0.csv", "train.csv/part-1.csv", "test/0.csv", "train.py"], {"train": 4, "test": 2}),
        (["train.csv", "dev_easy.csv", "dev_hard.csv"], {"train": 2, "dev_easy": 2, "dev_hard": 2}),
        (["train.csv", "train_more.csv"], None),
        (["train_v1.csv", "train_v2.csv"], None),
    ],
)
def test_no_file_of_a_split_is_ignored(file, tmp_path, names, sizes):
    for position, name in enumerate(names):
        file(HEADER + lines(2, 2 * position), name)
    if sizes is None:
        with pytest.raises(InputError, match="several files for one split"):
            load_pairs(tmp_path)
    else:
        assert load_pairs(tmp_path).num_rows == sizes


def test_parts_of_parquet_with_binary_strings(tmp_path):
    table = pyarrow.table({"s1": ["né ici".encode()], "s2": [b"born here"], "label": [1]})
    for number, part in enumerate([table[:0], table, table]):
        pyarrow.parquet.write_table(part, tmp_path / f"part-0000{number}-ab12-c000.snappy.parquet")
    assert rows_of(tmp_path) == [["né ici", "born here", 0]] * 2


def test_a_column_gives_the_splits(file):
    splits = ["Train", "dev", "TEST", "train", "test", "train"]
    path = file("set," + HEADER + "".join(f"{split},{lines(1, n)}" for n, split in enumerate(splits)))
    assert load_pairs(path).num_rows == {"train": 3, "validation": 1, "test": 2}
    assert read_scored_split(path, ReadOptions()).texts == ["a red bus 2", "a red bus 4"]
    for split, count in ((None, 6), ("test", 2)):
        with open_pairs(path, ReadOptions(split=split)) as pairs:
            assert len(list(pairs)) == count
    for source in (path, file(HEADER + lines(2), "lone.csv")):
        with pytest.raises(InputError, match="no split 'other'"):
            load_pairs(source, split="other")


def test_late_keys_are_kept_or_refused(file):
    rows = [{"s1": "a b", "s2": "c d"}] * 1000 + [{"s1": "e f", "s2": "g h", "label": n} for n in (0, 1)]
    assert rows_of(rows) == rows_of(file(json.dumps(rows))) == [["e f", "g h", 0], ["e f", "g h", 1]]
    with pytest.raises(InputError, match=r"line 1001: .* lack 'label'"):
        load_pairs(file("\n".join(map(json.dumps, rows))))


def workbook(*rows, merged=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["s1", "s2", "label"], *rows):
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def rewritten(content, old, new):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return result.getvalue()


def test_cells_of_a_workbook(file):
    merged = workbook(["Is it far", "It is_x000D_\nnear", 1], [None, "It is red", 0], merged=["A2:A3"])
    assert rows_of(file(merged)) == [["Is it far", "It is\r\nnear", 1], ["Is it far", "It is red", 0]]
    formula = workbook(["a b", "c d", 0], ["e f", "g h", "=2-1"])
    with pytest.raises(InputError, match="cell C3: the formula has no stored value"):
        load_pairs(file(formula))
    computed = rewritten(rewritten(formula, b"<v />", b"<v>1</v>"), b"<v></v>", b"<v>1</v>")
    assert rows_of(file(computed))[1] == ["e f", "g h", 1]
    strict = rewritten(
        merged, b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
    )
    strict = rewritten(
        strict, b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument"
    )
    with pytest.raises(InputError, match="Strict Open XML"):
        load_pairs(file(strict))


@pytest.mark.parametrize(("name", "start"), [("a.csv.gz", b"s1,s2\n"), ("a.jsonl.gz", b'{"s1": "')])
def test_a_huge_line_is_refused_before_it_is_in_memory(file, name, start):
    path = file(gzip.compress(start) + gzip.compress(b"a" * 10**7) * 40, name)
    tracemalloc.start()
    with pytest.raises(InputError, match="a line must be under 16,000,000"):
        load_pairs(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


@pytest.mark.parametrize("run", ["7", " ", "_", "[", "a1"])
def test_long_runs_take_linear_time(file, run):
    path = file(f"Was it so,It was\n{run * 200_000}x,It was not\n")
    start = time.process_time()
    with open_pairs(path, ReadOptions()) as pairs:
        assert len(list(pairs)) == 2
    assert time.process_time() - start < 3


def test_control_characters_are_read_and_shown_escaped(file):
    path = file(HEADER + "\x1b[1mNo route\x1b[0m\x07,Host is down,\x1b[2J\x9b\n", "log\x9b.csv")
    assert rows_of(path)[0][0] == "\x1b[1mNo route\x1b[0m\x07"
    with pytest.raises(InputError) as error:
        load_pairs(path, task="scores")
    assert (str(error.value) + describe_pairs(path, ReadOptions()).replace("\n", "")).isprintable()


def test_words_are_counted_as_the_model_counts_them():
    assert "median 6 words" in describe_pairs([("我的包裹在哪", "a b")], ReadOptions())


def test_output_is_valid_and_harmless_json(capsys):
    write_rows(None, ["a", "b"], [[float("inf"), {"c": [float("nan"), "\x9b"]}]])
    assert capsys.readouterr().out == '{"a": null, "b": {"c": [null, "\\u009b"]}}\n'


def test_utf8_rows_far_down_a_western_file_are_refused(tmp_path):
    western = HEADER + "Grüße aus Köln,schöne Äpfel für später,1\n" * 30_000
    (path := tmp_path / "pairs.csv").write_bytes(western.encode("cp1252") + "café,thé,0\n".encode())
    with pytest.raises(InputError, match="line 30002: this is not"):
        load_pairs(path)
