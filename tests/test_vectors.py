import bz2
import gzip
import json
import pickle
import struct
import zipfile

import msgpack
import numpy as np
import pytest
import torch
from local_hub import LocalHub, Repo, User
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from bimpm_hf import InputError, load_vectors

WORDS = ["the", ",", ". . .", "at name@example.com", "new\u00a0york", "\u00a0", "2008", "0.5", "猫", "nan"]
GLOVE = b"the 0.5 -1 2e-3\ncat 1 2 3\ndog 4 5 6\n"


def one_lower_case_word(entry):
    return entry.lower() if len(entry.split()) == 1 else None


def as_dict(loaded):
    return dict(zip(loaded.words, loaded.vectors.tolist(), strict=True))


def encode(layout, words, vectors):
    content = b"" if layout == "glove" else b"%d %d\n" % vectors.shape
    for word, vector in zip(words, vectors.tolist(), strict=True):
        numbers = " ".join(map(repr, vector)).encode()
        if layout.startswith("binary"):
            numbers = struct.pack(f"<{len(vector)}f", *vector)
        content += word.encode() + b" " + numbers + {"binary": b"", "vec": b" \n"}.get(layout, b"\n")
    return content


@pytest.fixture
def write(tmp_path):
    def write(content, name="vectors.txt"):
        path = tmp_path / name
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, data in (content if isinstance(content, dict) else {"v.txt": content}).items():
                    archive.writestr(member, data)
        else:
            path.write_bytes({".gz": gzip.compress, ".bz2": bz2.compress}.get(path.suffix, bytes)(content))
        return path

    return write


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        load_vectors(source, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".zip"])
@pytest.mark.parametrize("layout", ["glove", "text", "vec", "binary", "binary with line ends"])
def test_every_layout_round_trips(layout, suffix, write):
    words = [word for word in WORDS if " " not in word or not layout.startswith("binary")]
    for seed in range(12):
        vectors = np.random.default_rng(seed).normal(size=(len(words), 1 + seed**2)).astype(np.float32)
        loaded = load_vectors(write(encode(layout, words, vectors), f"v[1]{suffix}"))
        assert (loaded.words, loaded.name, loaded.composed) == (words, "a local file", set())
        np.testing.assert_array_equal(loaded.vectors, vectors, strict=True)


def test_binary_rows_may_straddle_blocks_and_hold_any_byte(write):
    vectors = np.random.default_rng(0).normal(size=(2000, 300)).astype(np.float32)
    vectors[0, :2] = np.frombuffer(b"\n \n  \n \n", "<f4")
    path = write(encode("binary", [f"w{i}" for i in range(2000)], vectors))
    np.testing.assert_array_equal(load_vectors(path).vectors, vectors)


@pytest.mark.parametrize("header", [b"", b"3 3\n"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b" ", b"\t"),
        lambda text: text.replace(b" ", b"  "),
        lambda text: b"\n" + text.replace(b"\n", b" \n\n"),
        bytes.rstrip,
    ],
)
def test_files_as_people_save_them(header, change, write):
    assert as_dict(load_vectors(write(change(header + GLOVE)))) == as_dict(load_vectors(write(GLOVE)))


def test_blank_and_undecodable_entries_are_skipped(write, caplog):
    assert load_vectors(write(b"4 2\na 1 2\n  3 4\n\xe7\x8c 5 6\nb 7 8\n")).words == ["a", "b"]
    assert "Skipped 1 " in caplog.text


def test_a_possibly_cut_last_number_gets_a_notice(write, caplog):
    assert load_vectors(write(b"a 0.25\nb 0.2")).words == ["a", "b"]
    assert "Line 2" in caplog.text


@pytest.mark.parametrize("seed", range(20))
def test_selection_follows_its_definition(seed, write):
    random = np.random.default_rng(seed)
    entries = random.choice(["a", "A", "bb", "Bb", "BB", "c", "C", "D", "e", "x y"], 14).tolist()
    path = write(encode("text", entries, np.arange(14)[:, None]))
    max_words, needed = [1, 2, 3, None][seed % 4], {"d", "e", "absent"}
    words = list(dict.fromkeys(entry.lower() for entry in entries if entry != "x y"))
    words = [word for word in words if word in words[:max_words] or word in needed]
    lowered = [entry.lower() for entry in entries]
    rows = [[(entries if word in entries else lowered).index(word)] for word in words]
    loaded = load_vectors(path, max_words=max_words, needed=iter(needed), normalize=one_lower_case_word)
    assert (loaded.words, loaded.vectors.tolist()) == (words, rows)
    assert as_dict(load_vectors(path)) == {entry: [entries.index(entry)] for entry in entries}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE[:-3], "3 numbers on line 3"),
        (b"a 1 2\nb 1\nc 1 2\n", "2 numbers on line 2"),
        (b"a 0.1\nb 0.1 0.2\n", "but got 3 fields"),
        (GLOVE.replace(b"\n", b"\r"), "end in CR"),
        (b"4 3\n" + GLOVE, "promises 4 entries, but it has 3"),
        (b"2 3\n" + GLOVE, "promises 2 entries, but it has 3"),
        (b"3 4\n" + GLOVE, "4 numbers on line 2"),
        (b"3 3\n", "promises 3 entries, but it has 0"),
        (encode("binary", ["a", "b"], np.ones((2, 3)))[:-1], "Entry 2 "),
        (b"a 1 nan\n", "'a' holds NaN"),
        (b"a 1 1e99\n", "'a' holds NaN or infinity"),
        (encode("binary", ["a"], np.full((1, 3), np.nan)), "'a' holds NaN"),
        (b"1 2\na 0,5 0,25\n", "such as -0.25 on line 2"),
        (b"", "line 1"),
        (b"a,0.5,0.25\n", "separated by spaces"),
        (GLOVE.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(GLOVE, mtime=0), "compressed"),
        (pickle.dumps({"a": [1.0]}), "pickle"),
        (struct.pack("<3i", 793712314, 12, 300), ".vec"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_even_where_rows_are_skipped(content, message, write):
    assert message in refusal(write(content), max_words=1)


@pytest.mark.parametrize("name", ["v.gz", "v.bz2", "v.zip"])
def test_a_cut_archive_is_refused(name, write):
    path = write(GLOVE * 1000, name)
    path.write_bytes(path.read_bytes()[:-12])
    assert "cut off" in refusal(path, max_words=1)


def test_choosing_a_file_in_a_zip(write):
    path = write({"50d.txt": GLOVE, "big/300d.txt": b"only 1 2\n"}, "glove.zip")
    assert f"50d.txt, big/300d.txt; choose one as in {path}/big/300d.txt" in refusal(path)
    assert "50d.txt, big/300d.txt" in refusal(path / "60d.txt")
    assert load_vectors(f"{path}/big/300d.txt").words == ["only"]
    path = write({"README.txt": b"Hello", "__MACOSX/._v.txt": b"\0", "v/": b"", "v/v.txt": GLOVE}, "one.zip")
    assert load_vectors(path).words == ["the", "cat", "dog"]


@pytest.mark.parametrize("source", ["glove.txt", "data/cc.en.vec.gz", "./glove", "a/b/c", "here/glove", ""])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(source, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path)
    assert refusal(source).startswith("No such file or folder:")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("test_glove.txt", (76, 50)), ("euclidean_vectors.bin", (2747, 10)), ("lee_fasttext.vec", (1762, 10))],
)
def test_real_files(name, shape, shared_data):
    loaded = load_vectors(shared_data / "vectors" / name)
    assert (loaded.words[0], loaded.vectors.shape) == ("the", shape)


def test_a_real_fasttext_model_is_named(shared_data):
    assert "fastText's own binary model" in refusal(shared_data / "vectors" / "toy-model.bin")


@pytest.fixture
def spacy_model(tmp_path):
    model = tmp_path / "en_tiny" / "en_tiny-1.0"
    (model / "vocab").mkdir(parents=True)
    (model / "meta.json").write_text(json.dumps({"lang": "en", "name": "tiny", "version": "1.0"}))
    # The keys are those that spaCy itself gives these strings. "number" and "X" are reserved symbols.
    keys = {7425985699627899538: 2, 432: 0, 3197928453018144401: 1, 18234233413267120783: 1, 101: 2}
    (model / "vocab" / "key2row").write_bytes(msgpack.packb(keys))
    (model / "vocab" / "strings.json").write_text(json.dumps(["coffee", "no vector", "the", "🦄"]))
    with (model / "vocab" / "vectors").open("wb") as file:
        np.save(file, np.array([[0], [1], [2]], np.float32))
    return model


def test_a_spacy_model_or_its_package(spacy_model):
    for folder in spacy_model, spacy_model.parent:
        loaded = load_vectors(folder)
        assert (loaded.name, loaded.words) == ("a local model", ["the", "number", "coffee", "🦄", "X"])
        assert loaded.vectors.tolist() == [[2], [0], [1], [1], [2]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("key2row", msgpack.packb({}), "lists no word vectors"), ("vectors", b"\x93NUMPY", "Cannot read")],
)
def test_a_spacy_model_without_usable_vectors(name, content, message, spacy_model):
    (spacy_model / "vocab" / name).write_bytes(content)
    assert message in refusal(spacy_model)


def save_encoder(folder, kind, dtype=torch.float32):
    """A piece's vector is its id. Ids 1 to 6 are "the", "cat", "s", ".", "猫" and "Cat"."""
    if kind == "wordpiece":
        pieces = ["<unk>", "the", "cat", "##s", ".", "猫", "Cat", "[unused0]"]
        tokenizer = Tokenizer(
            models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="<unk>")
        )
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    elif kind == "unigram":
        pieces = ["<unk>", "▁the", "▁cat", "s", ".", "猫", "▁Cat", "▁", "▁s"]
        tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    else:
        pieces = [
            "<unk>",
            "Ġthe",
            "Ġcat",
            "s",
            ".",
            "çĮ«",
            "ĠCat",
            "Ġ",
            "Ġs",
            "c",
            "a",
            "t",
            "ç",
            "Ġc",
            "Ġca",
        ]
        vocabulary, merges = (
            {piece: i for i, piece in enumerate(pieces)},
            [("Ġ", "c"), ("Ġc", "a"), ("Ġca", "t")],
        )
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", ignore_merges=True))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
    tokenizer.enable_padding(length=16)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "<unk>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    weights = {
        "bert.embeddings.position_embeddings.weight": torch.zeros(99, 1),
        "bert.embeddings.word_embeddings.weight": torch.arange(len(pieces), dtype=dtype)[:, None],
    }
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("kind", ["wordpiece", "unigram", "byte-level"])
def test_an_encoder_gives_whole_words_and_composes_needed_ones(kind, tmp_path):
    loaded = load_vectors(save_encoder(tmp_path, kind), max_words=5, needed=["cats", "cat", "cat§", "§"])
    expected = {"the": [1], "cat": [2], ".": [4], "猫": [5], "Cat": [6], "cats": [2.5]}
    assert list(as_dict(loaded).items()) == list(expected.items())
    assert (loaded.name, loaded.composed) == ("a local model", {"cats"})
    assert not {"<unk>", "[unused0]", "##s", "\ufffd"} & set(load_vectors(tmp_path).words)


def test_an_encoder_in_bfloat16_shards_from_a_folder_the_hub_or_its_cache(tmp_path):
    weights = save_encoder(tmp_path, "wordpiece", torch.bfloat16) / "model.safetensors"
    weights.rename(tmp_path / "second.safetensors")
    shards = {"pooler.weight": "first.safetensors", "embeddings.word_embeddings.weight": "second.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    loaded = load_vectors(tmp_path, max_words=1, needed=["猫"])
    assert (as_dict(loaded), loaded.composed) == ({"the": [1], "猫": [5]}, set())

    check = "assert bimpm_hf.load_vectors('someone/encoder', max_words=1).vectors.tolist() == [[1]]"
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()} | {"config.json": b"{}"}
    with LocalHub(tmp_path) as hub, User(hub.env, tmp_path) as user:
        hub.repos["someone/encoder"] = Repo(files)
        assert user.run(f"import bimpm_hf, huggingface_hub; {check}") is None
        assert user.run(f"huggingface_hub.constants.HF_HUB_OFFLINE = True; {check}") is None


def test_an_encoder_with_cut_or_pickled_weights_is_refused(tmp_path):
    weights = save_encoder(tmp_path, "wordpiece") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4])
    assert "No spaCy model or usable encoder" in refusal(tmp_path)
    weights.rename(tmp_path / "pytorch_model.bin")
    assert "pickled weights are never loaded" in refusal(tmp_path)
