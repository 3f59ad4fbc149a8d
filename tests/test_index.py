import json
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
from datasets import Dataset
from encoders import random_model_on, save_encoder
from helpers import PAIRS_FILE, ROOT, ROWS, random_model, save
from numpy.testing import assert_allclose
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from transformers import BertTokenizer

from bimpm_hf import Index, InputError, Matcher, load_pairs
from bimpm_hf.search import encoded_texts, shelves, spelling

TEXTS = list(dict.fromkeys(row[1] for row in ROWS))
QUERIES = list(dict.fromkeys(row[0] for row in ROWS))[:12]
SHOPS = [
    {"id": 7, "name": "Blue Cafe", "city": "Bern"},
    {"id": 8, "name": "Oak Bakery", "city": "Graz"},
    {"id": 9, "name": "Blue Cafe", "city": "Bern"},
]
ALL = {"threshold": -np.inf}


@pytest.fixture(scope="module")
def starter():
    return Matcher("starter")


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    words = sorted({word for text in TEXTS for word in text.lower().strip("?").split()})
    tokenizer = BertTokenizer({word: index for index, word in enumerate(["[PAD]", "[UNK]", *words])})
    vectors = np.random.default_rng(0).normal(size=(len(tokenizer), 32)).astype(np.float32)
    model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)], prompts={"query": "how "})
    model.save(str(folder := tmp_path_factory.mktemp("embedder")), create_model_card=False)
    return folder


@pytest.fixture(scope="module")
def on_encoder(tmp_path_factory):
    """It reads a query with another prompt than a row."""
    encoder = save_encoder(tmp_path_factory.mktemp("encoder"), prompts={"query": "how ", "document": "my "})
    data = load_pairs(PAIRS_FILE, task="ranking")
    return save(*random_model_on(encoder, data), tmp_path_factory.mktemp("on_encoder"))


def ids(results):
    return [[hit["corpus_id"] for hit in hits] for hits in results]


def scores(results):
    return [hit["score"] for hits in results for hit in hits]


def test_a_small_collection_is_ranked_as_the_model_ranks_it(trained):
    matcher, texts = Matcher(trained), TEXTS[:18]
    expected = [matcher.rank(query, texts, top_k=4) for query in QUERIES]
    found = Index(texts, trained).search(QUERIES, top_k=4, **ALL)
    assert ids(found) == ids(expected)
    assert_allclose(scores(found), scores(expected), atol=1e-5)
    kept = [[hit for hit in hits if hit["score"] >= 0.5] for hits in found]
    assert Index(texts, trained).search(QUERIES, top_k=4) == kept != found


@pytest.mark.parametrize("block", [40, 10**6])
def test_every_score_is_the_models_however_little_memory_holds(starter, monkeypatch, block):
    monkeypatch.setattr(shelves, "WORD_BLOCK", block)
    index = Index(TEXTS[:60], starter)
    found = index.search(QUERIES[:3], **ALL)
    pairs = [(query, TEXTS[row]) for query, rows in zip(QUERIES, ids(found), strict=False) for row in rows]
    assert_allclose(scores(found), starter.predict(pairs)[:, 1], atol=1e-5)
    chosen, given = index.representatives(0.3)
    members = np.flatnonzero(~np.isnan(given))
    assert len(members) > 3
    assert_allclose(
        given[members], starter.predict([(TEXTS[i], TEXTS[chosen[i]]) for i in members])[:, 1], atol=1e-5
    )


def test_deduplicating_encodes_each_text_once_and_a_new_threshold_scores_little(trained):
    matcher, encoded = Matcher(trained), []
    context = matcher.scorer.engine.model.backbone.context
    context.register_forward_pre_hook(lambda _, inputs: encoded.append(len(inputs[0].spans.lengths)))
    index = Index(TEXTS * 3, matcher)
    assert index.duplicates(1.0) == [
        [row, row + len(TEXTS), row + 2 * len(TEXTS)] for row in range(len(TEXTS))
    ]
    assert encoded == [len(TEXTS)]


@pytest.mark.parametrize("disk_share", [0.5, 0])
def test_a_model_on_an_encoder_retrieves_by_its_vectors_and_reads_each_text_once(
    on_encoder, monkeypatch, disk_share
):
    monkeypatch.setattr(encoded_texts, "DISK_SHARE", disk_share)
    monkeypatch.setattr(shelves, "STEP_CHARACTERS", 3000)
    matcher, read = Matcher(on_encoder), []
    engine, texts = matcher.scorer.engine, TEXTS[:60]
    vectors = [
        engine.sentence_vectors(matcher.scorer.encode(each, sides=[side])[0])
        for side, each in enumerate([QUERIES, texts])
    ]
    nearest = np.argsort(-vectors[0] @ vectors[1].T)[:, :20]
    expected = [
        sorted(matcher.predict([(query, texts[row]) for row in rows]))[::-1][:3]
        for query, rows in zip(QUERIES, nearest, strict=True)
    ]

    engine.model.backbone.context.register_forward_pre_hook(
        lambda _, given: read.append(len(given[0].spans.lengths))
    )
    assert_allclose(
        scores(Index(texts, matcher).search(QUERIES, top_k=3, **ALL)), np.ravel(expected), atol=1e-5
    )
    assert (sum(read) == len(texts) + len(QUERIES)) == bool(disk_share)


@pytest.mark.parametrize("name", ["format_2", "format_2_encoder"])
@pytest.mark.parametrize("layout", ["export", "stages"])
def test_an_export_finds_what_its_model_finds(name, layout, tmp_path):
    own, exported = (
        Index(TEXTS[:50], ROOT / "tests" / each).search(QUERIES, **ALL) for each in (name, f"{name}_{layout}")
    )
    assert_allclose(scores(exported), scores(own), atol=1e-4)
    Index(TEXTS[:50], ROOT / "tests" / f"{name}_{layout}").save(tmp_path / "index")
    assert_allclose(scores(Index.load(tmp_path / "index").search(QUERIES, **ALL)), scores(own), atol=1e-4)


def test_a_misspelt_text_or_code_is_retrieved_from_many(trained):
    texts = [*TEXTS, "turntable PS-LX350H", "退款要多久"]
    index = Index(texts, trained)
    for query, row in [("pslx350h", -2), ("退款多久", -1), (TEXTS[100].upper().replace("E", "", 1), 100)]:
        ((candidates, *_),) = index.score_candidates(index.read_queries([query]), top_k=1)
        assert row % len(texts) in candidates
        assert len(candidates) == 20


def test_empty_texts_match_nothing_and_repeats_are_all_hits(starter):
    index = Index(["", "Where is my order?", " ", None, "Where is my order? ", "Is it free?"], starter)
    assert ids(index.search(["Where is my order?", "", "Where is my order?"])) == [[1, 4], [], [1, 4]]
    assert sorted(ids(index.search("zzz", **ALL))[0]) == [1, 4, 5]
    assert index.duplicates() == [[1, 4]]
    assert index.duplicates(-np.inf) == [[1, 4, 5]]
    assert index.search([]) == Index(["one"], starter).duplicates() == []


def test_each_group_gives_its_best_row_once(starter):
    texts = [f"Where is my order number {number}?" for number in range(200)] + ["Refund?", "Hello", "Bye"]
    index = Index(texts, starter, groups=[0] * 200 + [1, None, None])
    (hits,) = index.search(["Where is my order number 17?"], **ALL)
    assert (hits[0]["corpus_id"], hits[0]["group"]) == (17, 0)
    assert sorted(map(str, (hit["group"] for hit in hits))) == ["0", "1", "None", "None"]
    index.add(["Do you ship abroad?"], groups=["shipping"])
    assert index.search(["Do you ship abroad?"])[0][0]["group"] == "shipping"


def test_rows_that_agree_outweigh_one_better_row_but_never_the_query_itself(embedder):
    words = sorted(
        set(" ".join(TEXTS).lower().split()) & SentenceTransformer(str(embedder)).tokenizer.get_vocab().keys()
    )
    query = " ".join(words[10:30])
    texts = [f"how {query} {words[40]}", *(f"how {query} {word} {words[50]}" for word in words[41:47])]
    plain = sorted(Index(texts, embedder).search(query, top_k=7, **ALL)[0], key=lambda hit: hit["corpus_id"])
    cosines = np.array(scores([plain]))
    index = Index(texts, embedder, groups=["one"] + ["many"] * 6)
    lead = np.log(np.exp(20 * np.sort(cosines[1:])[-5:]).sum()) / 20 - cosines[0]
    (hits,) = index.search(query)
    assert cosines.argmax() == 0
    assert [(hit["group"], hit["score"]) for hit in hits] == [
        ("many", pytest.approx(cosines[0])),
        ("one", pytest.approx(cosines[0] - lead, abs=1e-6)),
    ]
    assert index.search(texts[0].upper())[0][0]["group"] == "one"


def test_many_weak_rows_are_no_match(starter):
    texts = [
        f"How do I cancel my {thing}?" for thing in ("order", "orders", "parcel", "purchase", "delivery")
    ]
    grouped, plain = Index(texts, starter, groups=["cancel"] * 5), Index(texts, starter)
    first_hits = (scores(index.search("How do I delete my account?", 1, **ALL)) for index in (grouped, plain))
    assert_allclose(*first_hits, atol=1e-6)


def test_added_rows_join_a_group_however_it_is_spelled(starter):
    index = Index([{"text": "Refund?", "intent": "Money"}, {"text": "Hello", "intent": 1}], starter, "intent")
    index.add(["Pay me back", "Hi", "Bye"], groups=["money", 1, "end"])
    assert {hit["group"] for hit in index.search("How do I open a.xlsx", **ALL)[0]} == {"Money", "1", "end"}


def test_a_text_is_wholly_like_itself_however_large_the_collection(monkeypatch):
    monkeypatch.setattr(spelling, "MAX_POSTINGS", 50)
    counts = spelling.count_features(TEXTS)
    found = spelling.Postings(counts).similar(counts)
    assert_allclose([likeness[rows == row][0] for row, (rows, likeness) in enumerate(found)], 1, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_one_to_one_is_greedy_over_all_scores(ranker, seed):
    random = np.random.default_rng(seed)
    texts, queries = (random.choice(TEXTS[:9], count).tolist() for count in (8, 11))
    table = np.array([Matcher(ranker).predict([(query, text) for text in texts]) for query in queries])
    expected = []
    while table.max() > 0:
        query, row = np.unravel_index(table.argmax(), table.shape)
        expected.append((queries[query], texts[row]))
        table[query], table[:, row] = 0, 0
    found = ids(Index(texts, ranker).search(queries, one_to_one=True, **ALL))
    assert sorted(row for rows in found for row in rows) == list(range(8))
    assert sorted((q, texts[rows[0]]) for q, rows in zip(queries, found, strict=True) if rows) == sorted(
        expected
    )


@pytest.mark.parametrize("kind", [list, iter, pandas.DataFrame, Dataset.from_list])
def test_records_are_read_by_their_fields_in_any_order(starter, kind):
    index = Index(kind(SHOPS), starter)
    (hits,) = index.search([{"City": "Graz", "name": "Oak Bakery", "id": 1}], top_k=1)
    expected = starter.predict([("Oak Bakery Graz", "Oak Bakery Graz")])[0, 1]
    assert hits == [{"corpus_id": 1, "score": pytest.approx(expected, abs=1e-5)}]
    assert index.duplicates() == [[0, 2]]
    with pytest.raises(InputError, match="lacks 'city'"):
        index.search([{"name": "Oak Bakery", "street": "Long Lane"}])


def test_a_model_of_records_reads_either_of_its_sides(tmp_path):
    model = save(*random_model(record_fields=[["city", "name"], ["title", "town"]]), tmp_path)
    (hits,) = Index(SHOPS[:1], model).search([{"town": "is", "title": "my order"}], **ALL)
    assert hits[0]["score"] == pytest.approx(
        Matcher(model).predict([("my order is", "Bern Blue Cafe")])[0, 1]
    )


def test_an_embedding_model_scores_by_its_cosine_with_its_prompts(embedder):
    model = SentenceTransformer(str(embedder))
    cosines = model.similarity(model.encode_query(QUERIES), model.encode_document(TEXTS)).numpy()
    found = Index(TEXTS, embedder).search(QUERIES, top_k=3, **ALL)
    assert_allclose(scores(found), np.sort(cosines)[:, :-4:-1].ravel(), atol=1e-5)
    assert Index([TEXTS[0], TEXTS[50], TEXTS[0].upper()], embedder).duplicates() == [[0, 2]]


def test_scores_of_no_known_scale_keep_all_hits_and_need_a_threshold_for_duplicates(tmp_path):
    index = Index(TEXTS[:4], save(*random_model(num_labels=1, problem_type="regression"), tmp_path))
    assert len(index.search(["my order"])[0]) == 4
    with pytest.raises(InputError, match="threshold="):
        index.duplicates()


def test_three_classes_need_a_label_which_is_saved(tmp_path):
    model = save(*random_model(id2label={0: "a", 1: "b", 2: "c"}), tmp_path / "model")
    with pytest.raises(InputError, match="label="):
        Index(TEXTS, model)
    Index(["order"], model, label="B").save(tmp_path / "index")
    found = Index.load(tmp_path / "index").search(["my"], **ALL)
    assert scores(found) == pytest.approx(Matcher(model).predict([("my", "order")])[:, 1])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda model: Index([], model), "empty"),
        (lambda model: Index(["", " "], model), "empty"),
        (lambda model: Index(["a", "b"], model, groups=[1]), "a group for each"),
        (lambda model: Index(["a"], model).add(["b"], groups=[1]), "or none"),
        (lambda model: Index(["a"], model, groups=[1]).add(["b"]), "or none"),
        (lambda model: Index(["a"], model).search(["b"], top_k=0), "1 or more"),
        (lambda model: Index(["a"], model).search(["b"], threshold=50), "threshold"),
        (lambda model: Index(["a"], model).search("missing.csv"), "missing.csv"),
        (lambda model: Index.load(model.folder), "no saved index"),
    ],
)
def test_bad_input(starter, action, message):
    with pytest.raises(InputError, match=message):
        action(starter)


@pytest.mark.parametrize("model", ["trained", "embedder", "on_encoder"])
def test_an_index_is_the_same_when_grown_saved_or_sent(model, request, tmp_path):
    shutil.copytree(request.getfixturevalue(model), tmp_path / "model")
    rows = [{"text": text, "intent": f"i{row % 40}"} for row, text in enumerate(TEXTS[:120])]
    whole = Index(rows, tmp_path / "model", groups="intent")
    expected, groups = whole.search(QUERIES, **ALL), whole.duplicates(0.7)
    Index(rows[:50], tmp_path / "model", groups="intent").save(tmp_path / "index")
    shutil.rmtree(tmp_path / "model")

    grown = Index.load(tmp_path / "index")
    grown.search(QUERIES), grown.duplicates(), grown.add(rows[50:]), grown.save(tmp_path / "index")
    loaded = Index.load(tmp_path / "index")
    for index in (grown, loaded, pickle.loads(pickle.dumps(loaded))):
        found = index.search(QUERIES, **ALL)
        assert (ids(found), index.duplicates(0.7)) == (ids(expected), groups)
        assert_allclose(scores(found), scores(expected), atol=1e-5)
    assert {path.suffix for path in (tmp_path / "index").rglob("*.*")} <= {
        ".json",
        ".md",
        ".safetensors",
        ".zip",
    }


def test_workers_and_threads_share_an_index(starter):
    index = Index(TEXTS, starter)
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda query: ids(index.search([query], **ALL))[0], QUERIES))
    data = Dataset.from_dict({"query": QUERIES})
    mapped = data.map(lambda rows: {"ids": ids(index.search(rows["query"], **ALL))}, batched=True, num_proc=2)
    assert list(mapped["ids"]) == threaded == ids(index.search(QUERIES, **ALL))


def test_saving_loses_no_rows_and_an_interruption_damages_nothing(ranker, trained, tmp_path, monkeypatch):
    Index(["a", "b"], ranker).save(tmp_path / "index")
    for other in (Index(["a", "c", "b"], ranker), Index(["a"], ranker), Index(["a", "b"], trained)):
        with pytest.raises(InputError, match="other rows or another model"):
            other.save(tmp_path / "index")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    for folder in ("index", "new"):
        with pytest.raises(KeyboardInterrupt):
            Index(["a", "b", "c"], ranker).save(tmp_path / folder)
    assert [path.name for path in tmp_path.iterdir()] == ["index"]
    assert len(Index.load(tmp_path / "index")) == 2


def test_a_damaged_or_newer_index_is_refused(ranker, tmp_path):
    Index(["a"], ranker).save(tmp_path)
    (tmp_path / "index.zip").write_bytes((tmp_path / "index.zip").read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        Index.load(tmp_path)
    with zipfile.ZipFile(tmp_path / "index.zip", "w") as archive:
        archive.writestr("index.json", '{"format_version": 2}')
    with pytest.raises(InputError, match="upgrade"):
        Index.load(tmp_path)


@pytest.mark.parametrize("kind", ["words", "cosine"])
def test_a_stored_index_of_format_1_gives_its_results(kind):
    """These folders stand for what users have saved. Never write them again."""
    folder = ROOT / "tests" / "index_format_1"
    expected, index = json.loads((folder / "expected.json").read_bytes()), Index.load(folder / kind)
    found = index.search(expected["queries"], top_k=3, **ALL)
    assert found == [[pytest.approx(hit, abs=1e-5) for hit in hits] for hits in expected[kind]]
