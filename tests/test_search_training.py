"""Training on groups, matches, grades and plain texts, with tiny models."""

import logging

import numpy as np
import pytest
from encoders import save_encoder
from helpers import MEMORISED, ROWS, TINY, random_model, save
from sklearn.metrics import ndcg_score, roc_auc_score

import bimpm_hf
from bimpm_hf import Index, InputError, Matcher, evaluate
from bimpm_hf.cli import main
from bimpm_hf.models.encoder import Encoder
from bimpm_hf.runtime.checkpoints import has_encoder
from bimpm_hf.search.mining import Miner
from bimpm_hf.training.encoders.kept_states import keys_of
from bimpm_hf.training.evaluate_modules import NDCG
from bimpm_hf.training.teachers import Teacher, load_teacher
from bimpm_hf.training.trainer import Epochs

THINGS = ["order", "account", "card", "parcel", "password", "invoice", "address", "app"]
VERBS = ["cancel", "change", "track", "return"]
FAQ = [{"text": f"how do i {verb} my {thing}", "intent": verb} for verb in VERBS for thing in THINGS]
TRAIN = [row for row in FAQ if not row["text"].endswith(("card", "app"))]
VALIDATION = [row for row in FAQ if row not in TRAIN]
MATCHES = [(row["text"], f"to {row['intent']} the {row['text'].split()[-1]}, ask us") for row in FAQ]
TEXTS = list(dict.fromkeys(row[0] for row in ROWS))[:40]
QUICK = {"epochs": 2, "learning_rate": 0.01, "config": TINY}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_encoder(
        tmp_path_factory.mktemp("encoder"), prompts={"query": "query: ", "document": "text: "}
    )


@pytest.fixture(scope="module", params=["vectors", "encoder"])
def of_groups(request, tmp_path_factory):
    folder, start = tmp_path_factory.mktemp("groups"), {request.param: request.getfixturevalue(request.param)}
    return folder, bimpm_hf.train({"train": TRAIN, "validation": VALIDATION}, folder, **start, **QUICK)


@pytest.fixture
def encoded(monkeypatch):
    """Every sentence that an encoder reads."""
    sentences, forward = [], Encoder.forward
    monkeypatch.setattr(
        Encoder,
        "forward",
        lambda self, ids, spans: sentences.extend(keys_of(ids, spans)) or forward(self, ids, spans),
    )
    return sentences


@pytest.fixture
def taught(monkeypatch):
    """Every pair that a teacher is asked for."""
    pairs, outputs = [], Teacher.outputs
    monkeypatch.setattr(
        Teacher, "outputs", lambda self, new, kept: pairs.extend(new) or outputs(self, new, kept)
    )
    return pairs


def first_hits(model, collection, queries, **options):
    index = Index(collection, model, groups="intent")
    found = index.search([row["text"] for row in queries], **options)
    return [hits[0] if hits else None for hits in found]


def test_validation_measures_the_search_that_an_index_makes(of_groups):
    folder, metrics = of_groups
    hits = first_hits(folder, TRAIN, VALIDATION, threshold=-np.inf)
    assert metrics["first_hit"] == np.mean(
        [a["group"] == b["intent"] for a, b in zip(hits, VALIDATION, strict=True)]
    )
    assert metrics["threshold"] == Matcher(folder).config.group_threshold
    answered = [hit is not None for hit in first_hits(folder, TRAIN, VALIDATION)]
    assert answered == [hit["score"] >= metrics["threshold"] for hit in hits]
    assert metrics["answered"] >= 0.85
    measured = evaluate(folder, {"train": TRAIN, "test": VALIDATION})
    assert measured["answered"] == np.mean(answered)
    # A run keeps the encoder's states for the collection in 16 bits, which may tip a query.
    slack = 0.13 if hasattr(Matcher(folder).config, "encoder_config") else 1e-6
    assert {name: measured[name] for name in metrics} == pytest.approx(metrics, abs=slack)


def test_each_kind_of_index_takes_its_own_threshold(of_groups):
    config, plain = Matcher(of_groups[0]).config, Index([row["text"] for row in TRAIN], of_groups[0])
    assert plain.search_threshold(None, 1) == config.search_threshold != config.group_threshold
    assert plain.duplicate_threshold(None) == 0.5


def test_an_empty_or_unknown_intent_is_no_match(of_groups, tmp_path, capsys):
    strays = [{"text": "where is my parcel", "intent": ""}, {"text": "can i pay by card", "intent": "pay"}]
    for name, rows in (("faq.csv", TRAIN), ("test.csv", VALIDATION + strays)):
        (tmp_path / name).write_text(
            "text,intent\n" + "".join("{text},{intent}\n".format(**row) for row in rows)
        )
    scores = [hit["score"] for hit in first_hits(of_groups[0], TRAIN, VALIDATION + strays, threshold=-np.inf)]
    main(["evaluate", str(of_groups[0]), str(tmp_path / "test.csv"), f"--collection={tmp_path / 'faq.csv'}"])
    report = " ".join(capsys.readouterr().out.split())
    assert f"no_match_roc_auc {roc_auc_score([1] * len(VALIDATION) + [0, 0], scores):.4f}" in report
    assert "queries 8 no_match_queries 2" in report
    Index(TRAIN, of_groups[0], groups="intent").save(tmp_path / "index")
    saved = evaluate(of_groups[0], VALIDATION + strays, collection=tmp_path / "index")
    assert " ".join(saved.report().split()) == report


def test_in_a_lone_file_no_text_finds_itself(of_groups):
    rows = [{"text": row["text"], "intent": f"pair {number % 4}"} for number, row in enumerate(TRAIN[:8])]
    right = [
        first_hits(of_groups[0], rows[:at] + rows[at + 1 :], [row], threshold=-np.inf)[0]["group"]
        == row["intent"]
        for at, row in enumerate(rows)
    ]
    assert evaluate(of_groups[0], rows)["first_hit"] == np.mean(right) < 1


def test_training_on_pairs_forgets_the_thresholds(of_groups, train):
    config = Matcher(train(MEMORISED["train"].take(40), from_model=of_groups[0], epochs=1)[1]).config
    assert config.search_threshold is config.group_threshold is None


def test_matches_on_an_encoder_read_each_text_once(encoder, encoded, tmp_path):
    with pytest.raises(InputError, match="`task='matches'`"):
        bimpm_hf.train(MATCHES, tmp_path, encoder=encoder, **QUICK)
    metrics = bimpm_hf.train(MATCHES, tmp_path, encoder=encoder, task="matches", **QUICK)
    assert len(encoded) == len(set(encoded)) == 2 * len(MATCHES)
    assert Matcher(tmp_path).config.search_threshold == metrics["threshold"]

    found = Index([answer for _, answer in MATCHES], tmp_path).search(
        [query for query, _ in MATCHES], 10, -np.inf
    )
    gains = [
        1 / np.log2(place + 2)
        for row, hits in enumerate(found)
        for place, hit in enumerate(hits)
        if hit["corpus_id"] == row
    ]
    assert evaluate(tmp_path, MATCHES, task="matches")["ndcg_at_10"] == pytest.approx(sum(gains) / len(found))


def test_each_epoch_has_other_pairs_and_a_resumed_run_the_same(vectors, tmp_path, monkeypatch):
    rows, draws, draw = [(*pair, "yes") for pair in MATCHES], set(), Miner.draw
    monkeypatch.setattr(Miner, "draw", lambda self, seed: draws.add(str(seed)) or draw(self, seed))
    bimpm_hf.train(rows, tmp_path / "whole", vectors=vectors, **QUICK)
    assert draws >= {"[0, 0]", "[0, 1]"}

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Epochs, "on_save", interrupt)
        bimpm_hf.train(rows, tmp_path / "cut", vectors=vectors, **QUICK)
    bimpm_hf.train(rows, tmp_path / "cut", vectors=vectors, resume=True, **QUICK)
    assert np.array_equal(*(Matcher(tmp_path / name).logits(MATCHES) for name in ("whole", "cut")))


def test_grades_train_one_score_that_ndcg_judges(train):
    rows = [
        {
            "query_id": n,
            "query": query,
            "passage": MATCHES[(n + step) % len(MATCHES)][1],
            "relevance": 3 - step,
        }
        for n, (query, _) in enumerate(MATCHES)
        for step in range(4)
    ]
    metrics, folder = train({"train": rows, "validation": rows[:40]}, epochs=1)
    scores = Matcher(folder).predict([(row["query"], row["passage"]) for row in rows[:40]])
    expected = pytest.approx(ndcg_score([[3, 2, 1, 0]] * 10, scores.reshape(10, 4)))
    assert metrics["ndcg_at_10"] == expected == evaluate(folder, rows[:40])["ndcg_at_10"]
    inputs = {"references": [3, 2, 1, 0] * 10, "groups": [row["query_id"] for row in rows[:40]]}
    assert NDCG().compute(predictions=scores, **inputs) == {"ndcg_at_10": expected}


def test_a_teacher_labels_pairs_of_plain_texts_once_for_all_runs(vectors, taught, tmp_path, monkeypatch):
    teacher = save(*random_model(), tmp_path / "teacher")
    options = {
        "vectors": vectors,
        "teacher": teacher,
        "teacher_scores": tmp_path / "kept",
        "teacher_pairs": 90,
    }
    bimpm_hf.train(TEXTS, tmp_path / "first", **options, **QUICK)
    trained, held = taught[:90], {text for text, _ in taught[90:]}
    assert len(held) == 4 and {text for pair in trained for text in pair} == set(TEXTS) - held
    assert not any(b" my " in path.read_bytes() for path in (tmp_path / "kept").iterdir())

    expected = Matcher(teacher).logits(trained[::-1])
    monkeypatch.setattr(Matcher, "logits", None)
    assert np.allclose(
        load_teacher(teacher, None).outputs(trained[::-1], tmp_path / "kept"), expected, atol=1e-5
    )


def test_with_labels_a_teacher_also_scores_further_texts_but_none_of_validation(train, taught, tmp_path):
    data = {"train": ROWS[:30], "validation": ROWS[30:40]}
    teacher = save(*random_model(num_labels=1), tmp_path / "teacher")
    more = [row["text"] for row in FAQ]
    _, folder = train(data, teacher=teacher, texts=[*more, ROWS[35][0]], teacher_pairs=150, epochs=1)
    assert taught[:40] == [row[:2] for row in ROWS[:40]] and len(set(taught)) == 190
    paired = {text for pair in taught[40:] for text in pair}
    assert set(more) <= paired <= {*more, *(text for row in ROWS[:30] for text in row[:2])}
    assert "training pairs: 180" in (folder / "README.md").read_text()


def test_a_teacher_on_an_encoder_scores_more_pairs_and_its_student_drops_nothing(of_groups, train):
    data, texts = {"train": ROWS[:8], "validation": ROWS[30:40]}, sorted({row[0] for row in ROWS[40:]})
    known = {text for row in ROWS[:8] for text in row[:2]}
    count = len(known | set(texts) - {text for row in ROWS[30:40] for text in row[:2]})
    _, folder = train(data, teacher=of_groups[0], texts=texts, epochs=1)
    each = 12 if has_encoder(Matcher(of_groups[0]).config) else 4
    assert f"training pairs: {8 + each * count}\n" in (folder / "README.md").read_text()
    assert Matcher(folder).config.dropout == 0


def test_a_model_of_groups_teaches_one_that_can_search(of_groups, train, encoded, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "bimpm_hf")
    monkeypatch.setattr("bimpm_hf.training.teachers.CHUNK_PAIRS", 50)
    teacher, pairs = load_teacher(of_groups[0], None), [(a, b) for a in TEXTS[:12] for b in TEXTS[:12]]
    outputs = teacher.outputs(pairs, of_groups[0].parent / "kept")
    assert len(encoded) == len(set(encoded))
    assert np.allclose(outputs, Matcher(of_groups[0]).logits(pairs), atol=1e-4)

    metrics, folder = train(FAQ, teacher=of_groups[0], texts=TEXTS, epochs=1)
    assert Matcher(folder).config.group_threshold == metrics["threshold"]


def test_a_teacher_of_records_chooses_their_fields(train, taught, tmp_path):
    teacher = save(*random_model(record_fields=[["brand", "name"]] * 2), tmp_path / "teacher")
    names = [f"{side}_{field}" for side in ("left", "right") for field in ("name", "colour", "brand")]
    rows = [
        dict(zip(names, [f"lamp {n}", "red", "acme", f"light {n}", "blue", "lux"], strict=True))
        for n in range(12)
    ]
    _, folder = train(rows, teacher=teacher, epochs=1)
    assert sorted(taught) == sorted((f"acme lamp {n}", f"lux light {n}") for n in range(12))
    assert Matcher(folder).fields == [["brand", "name"]] * 2


def test_a_teachers_options_need_a_teacher(train):
    with pytest.raises(InputError, match=r"`texts=` has no effect alone"):
        train(ROWS, texts=TEXTS)
    with pytest.raises(InputError, match=r"needs a `group=` or a `teacher=`"):
        train([{"text": text} for text in TEXTS])
