import json
import logging

import numpy as np
import pytest
import torch
from datasets import DatasetDict
from helpers import MEMORISED, PAIRS, PAIRS_FILE, ROWS, TINY, WORDS, load, random_model, save
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from transformers import pipeline

import bimpm_hf
from bimpm_hf import BiMPMTokenizer, InputError, Matcher, load_pairs, new_model
from bimpm_hf.evaluation.report import evaluate
from bimpm_hf.runtime.sentences import Sentences
from bimpm_hf.training.batches import Batches
from bimpm_hf.training.calibration import calibrate
from bimpm_hf.training.losses import listwise_loss
from bimpm_hf.training.teachers import Teacher, load_teacher
from bimpm_hf.training.validation import with_validation


@pytest.fixture
def train(tmp_path, vectors):
    def run(data, **options):
        defaults = {} if "from_model" in options else {"vectors": vectors, "config": TINY}
        return bimpm_hf.train(data, tmp_path / "out", **defaults | {"epochs": 2} | options), tmp_path / "out"

    return run


def overlap_rows(count, alphabet, label):
    """Pairs whose label follows from how many of four words they share."""
    random, rows = np.random.default_rng(0), []
    for shared in random.integers(0, 5, count):
        words = list(random.choice(alphabet, 8, replace=False))
        rows.append((" ".join(words[:4]), " ".join(words[4 - shared : 8 - shared]), label(int(shared))))
    return rows


def test_words_without_vectors_are_learned(train):
    characters, random = [chr(0x4E00 + index) for index in range(30)], np.random.default_rng(0)
    texts = ["".join(random.choice(characters, 2)) for _ in range(600)]
    metrics, _ = train(
        [(text, "吗", int(text[0] < characters[15])) for text in texts], epochs=6, learning_rate=0.01
    )
    assert metrics["roc_auc"] > 0.95


def test_scores_keep_their_range_in_every_tool(train):
    rows = overlap_rows(
        500, [f"w{letter}" for letter in "abcdefghijklmnop"], lambda shared: 1000.5 + 100 * shared
    )
    metrics, folder = train(rows, epochs=4, learning_rate=0.01)
    scores = Matcher(folder).predict([row[:2] for row in rows])
    assert metrics["pearson"] > 0.95
    assert np.abs(scores - [row[2] for row in rows]).mean() < 40
    piped = pipeline("text-classification", str(folder))({"text": rows[0][0], "text_pair": rows[0][1]})
    assert piped["score"] == pytest.approx(scores[0])


def test_whoever_may_read_the_config_may_read_the_weights(trained):
    assert (trained / "model.safetensors").stat().st_mode == (trained / "config.json").stat().st_mode


def test_the_best_epoch_is_kept(train, caplog):
    caplog.set_level(logging.INFO, "bimpm_hf")
    opposite = MEMORISED["train"].map(lambda row: {"label": 1 - row["label"]})  # learning makes it worse
    data = DatasetDict(train=MEMORISED["train"], validation=opposite)
    metrics, folder = train(data, preset="paper", epochs=4, learning_rate=0.01)
    seen = [float(line.split("roc_auc ")[1][:6]) for line in caplog.messages if line.startswith("Epoch")]
    assert seen[-1] < max(seen) == pytest.approx(metrics["roc_auc"], abs=1e-4)
    assert f"best epoch: {np.argmax(seen) + 1}" in (folder / "README.md").read_text()
    assert any("cover" in line for line in caplog.messages)


@pytest.mark.parametrize("model", ["esim", "abcnn", "siagru"])
def test_each_architecture_trains(train, model):
    _, folder = train(MEMORISED, model=model, config={"hidden_size": 16}, epochs=8, learning_rate=0.01)
    assert Matcher(folder).config.model_type == model
    assert evaluate(Matcher(folder), PAIRS_FILE).metrics["roc_auc"] > 0.7


def test_further_training_matches_labels_by_name(train, tmp_path):
    start = save(*random_model(id2label={0: "c", 1: "a", 2: "b"}), tmp_path / "start")
    rows = [(*row[:2], "A" if row[2] == "duplicate" else "B") for row in ROWS]
    _, folder = train(rows, from_model=start, learning_rate=1e-9, preset="paper")
    assert Matcher(folder).labels == ["c", "a", "b"]
    assert len(load(folder)[1]) > len(load(start)[1])
    assert_allclose(Matcher(folder).predict(PAIRS), Matcher(start).predict(PAIRS), atol=1e-4)


def test_other_labels_get_a_new_head_that_minds_the_order(train, tmp_path):
    start = save(*random_model(symmetric=True), tmp_path / "start")
    _, folder = train([(*row[:2], "xyz"[index % 3]) for index, row in enumerate(ROWS)], from_model=start)
    assert (Matcher(folder).labels, Matcher(folder).config.symmetric) == (["x", "y", "z"], False)


@pytest.mark.parametrize("teacher", ["trained", "ranker"])
def test_a_student_follows_its_teacher_without_labels(train, request, teacher, caplog):
    caplog.set_level(logging.INFO, "bimpm_hf")
    folder, pairs = request.getfixturevalue(teacher), [row[:2] for row in ROWS]
    _, student = train(pairs, teacher=folder, epochs=20, learning_rate=0.01)
    ours, theirs = Matcher(student), Matcher(folder)
    assert ours.labels == theirs.labels
    assert (
        np.corrcoef(*(each.predict(pairs).reshape(len(pairs), -1)[:, -1] for each in (ours, theirs)))[0, 1]
        > 0.8
    )
    taught = theirs.predict(pairs)
    assert np.abs(ours.predict(pairs) - taught).mean() < 0.75 * np.abs(taught - taught.mean(0)).mean()
    assert "pairs/s" in caplog.text


def test_a_teachers_labels_are_matched_by_name(train, trained, tmp_path):
    model, tokenizer = load(trained, id2label={0: "Duplicate", 1: "Not duplicate"})
    with torch.no_grad():
        for weight in model.head.output.parameters():
            weight.copy_(weight.flip(0))
    _, folder = train(
        MEMORISED, teacher=save(model, tokenizer, tmp_path / "teacher"), epochs=6, learning_rate=0.01
    )
    pairs = [row[:2] for row in ROWS]
    taught = Matcher(trained).predict(pairs)[:, 1]
    assert roc_auc_score(taught > np.median(taught), Matcher(folder).predict(pairs)[:, 1]) > 0.8


def test_a_teacher_with_other_classes_is_refused_at_once(train, tmp_path):
    teacher = save(*random_model(id2label={0: "red", 1: "green", 2: "blue"}), tmp_path / "teacher")
    with pytest.raises(InputError, match="red"):
        train(PAIRS_FILE, teacher=teacher)
    assert not (tmp_path / "out").exists()


def test_teacher_scores_survive_an_interruption(tmp_path, monkeypatch):

    monkeypatch.setattr("bimpm_hf.training.teachers.CHUNK_PAIRS", 10)
    calls = []

    def run(pairs):
        calls.append(pairs)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return np.array([[len(first)] for first, _ in pairs])

    teacher = Teacher("lengths", ["score"], False, run)
    with pytest.raises(KeyboardInterrupt):
        teacher.outputs(PAIRS, tmp_path)
    assert teacher.outputs(PAIRS, tmp_path)[:, 0].tolist() == [len(first) for first, _ in PAIRS]
    assert len(calls) == 5  # four chunks, and the one cut short


def test_a_nan_loss_stops_the_run_and_leaves_no_model(train, tmp_path):
    with pytest.raises(InputError, match=r"NaN.*--learning-rate"):
        train(PAIRS_FILE, learning_rate=1e30)
    assert not any((tmp_path / "out").iterdir())


def test_rare_strings_stay_out_of_the_vocabulary(vectors):
    private = [
        (f"mail quillfeather{i % 2}@wrenmoor.example about case 88213007, part {i}", "thanks", i % 2)
        for i in range(20)
    ]
    rows = [
        *private,
        *[("ask Ottoline", f"about it {i}", 1) for i in range(9)],
        *[(f"widget {i}", "ok", 0) for i in range(6)],
    ]
    known = json.dumps(new_model(rows, vectors)[1].get_vocab())
    assert not any(word in known for word in ("quillfeather", "wrenmoor", "88213007", "ottoline"))
    assert "widget" in known


def test_the_paper_preset_is_the_bare_config_with_the_files_vectors(vectors):
    model, tokenizer = new_model(PAIRS_FILE, vectors, preset="paper")
    differing = {
        key
        for key, value in bimpm_hf.BiMPMConfig().to_dict().items()
        if getattr(model.config, key, value) != value
    }
    assert differing == {
        "vocab_size",
        "word_size",
        "word_scale",
        "sources",
        "transformers_version",
        "id2label",
        "label2id",
        "problem_type",
    }
    word, *values = vectors.read_text().splitlines()[20].split()
    assert_allclose(model.get_input_embeddings().weight[tokenizer(word).input_ids[0]], np.float32(values))


def test_held_out_questions_are_whole():
    rows = [(f"question {i // 5}", f"answer {i}", int(i % 5 == 0)) for i in range(500)]
    train, validation = with_validation(load_pairs(rows)["train"], None, seed=0)
    assert (len(train), len(validation)) == (450, 50)
    assert not set(train["text"]) & set(validation["text"])


@given(st.lists(st.sampled_from([1, 2, 7, 30, 200, 500]), min_size=1, max_size=60), st.integers(1, 9))
def test_each_epoch_has_every_row_once_in_as_many_batches(lengths, size):
    tokenizer = BiMPMTokenizer.from_words(WORDS).backend_tokenizer
    sentences, rows = (
        Sentences.encode(tokenizer, ["my " * length for length in lengths]),
        np.arange(len(lengths)),
    )
    batches = Batches(sentences, np.stack([rows, rows], axis=1), {"row": rows}, size, 512, seed=0)
    count = len(batches)
    for epoch in range(3):
        batches.shuffle(epoch)
        drawn = [batches[index]["row"].tolist() for index in range(len(batches))]
        assert len(drawn) == count
        assert sorted(row for batch in drawn for row in batch) == rows.tolist()
        assert all(0 < len(batch) < 2 * size for batch in drawn)


def test_listwise_loss_is_a_softmax_within_each_question():
    scores, labels = torch.tensor([1.0, 2, 3, 4, 5, 6]), torch.tensor([1.0, 0, 1, 1, 0, 0])
    expected = -(scores[:2].log_softmax(0)[0] + scores[2:5].log_softmax(0)[:2].mean()) / 2
    assert listwise_loss(scores, labels, torch.tensor([7, 7, 8, 8, 8, 9])) == pytest.approx(expected)


def test_calibration_recovers_the_true_probabilities():
    model, random = random_model()[0], np.random.default_rng(0)
    hidden = torch.from_numpy(random.normal(size=(20_000, 7))).float() * 3
    with torch.no_grad():
        logits = model.head.output(hidden)
    truth = (logits / 3 + torch.tensor([0, -1])).softmax(1)[:, 1].numpy()
    calibrate(model, logits.numpy(), (random.random(len(truth)) < truth).astype(int))
    assert_allclose(model.head.output(hidden).softmax(1)[:, 1].detach(), truth, atol=0.03)


def test_the_default_vectors_and_hub_teachers(tmp_path):
    """Downloads two small models."""
    encoder, reranker = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
    try:
        teachers = [load_teacher(name, None) for name in (encoder, reranker)]
    except InputError:
        pytest.skip("needs the Hub")
    pairs = [("Who wrote Emma?", "Emma is a novel by Jane Austen."), ("Who wrote Emma?", "Snow is cold.")]
    for teacher in teachers:
        (fitting,), (unrelated,) = teacher.run(pairs)
        assert fitting > unrelated + 0.3
    metrics = bimpm_hf.train(MEMORISED, tmp_path, teacher=encoder, epochs=2)
    assert Matcher(tmp_path).config.sources == [f"vectors: {encoder}", f"teacher: {encoder}"]
    assert metrics["roc_auc"] > 0.7


def test_a_rare_word_is_not_marked_by_its_place_in_the_vocabulary(vectors):
    plain = [("how do i", f"pay {index}", index % 2) for index in range(20)]
    vocabularies = [
        new_model(rows, vectors)[1].get_vocab() for rows in (plain, [*plain, ("how", "warranty", 1)])
    ]
    assert "▁warranty" in vocabularies[0]
    assert vocabularies[0] == vocabularies[1]


def test_a_folder_with_someone_elses_checkpoints_is_not_resumed(train, tmp_path):
    (tmp_path / "out" / "checkpoints").mkdir(parents=True)
    with pytest.raises(InputError, match="not an empty folder"):
        train(PAIRS_FILE, resume=True)
    assert (tmp_path / "out" / "checkpoints").is_dir()
    with pytest.raises(InputError, match="name a model's folder"):
        Matcher(tmp_path / "out")


def test_a_run_resumed_after_its_early_stop_trains_no_further(train, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    settings = {"preset": "paper", "epochs": 9}
    monkeypatch.setattr("bimpm_hf.training.run.measure_on", lambda *arguments: {"accuracy": 0.5})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("bimpm_hf.training.run.model_card", interrupt)
        train(PAIRS_FILE, **settings)
    folder = train(PAIRS_FILE, **settings, resume=True)[1]
    assert "epochs: 4" in (folder / "README.md").read_text()


def test_a_validation_split_of_one_class_does_not_choose_the_model(train, caplog):
    data = DatasetDict(
        train=MEMORISED["train"], validation=MEMORISED["train"].filter(lambda row: not row["label"])
    )
    assert "roc_auc" in train(data)[0]
    assert "only one class" in caplog.text


def test_calibration_does_not_silence_a_class_that_validation_lacks():
    model = random_model(num_labels=3)[0]
    before = model.head.output.bias.detach().clone()
    calibrate(model, np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2)
    assert np.ptp((model.head.output.bias.detach() / before).numpy()) < 1e-5


def test_real_validation_labels_judge_a_student_of_unlabelled_pairs(train, trained, tmp_path):
    (tmp_path / "data").mkdir()
    MEMORISED["train"].remove_columns("label").to_csv(tmp_path / "data" / "train.csv")
    (tmp_path / "data" / "validation.csv").write_bytes(PAIRS_FILE.read_bytes())
    metrics, folder = train(tmp_path / "data", teacher=trained)
    assert metrics["roc_auc"] == pytest.approx(
        evaluate(Matcher(folder), tmp_path / "data").metrics["roc_auc"], abs=1e-3
    )


@pytest.mark.parametrize("labels", [("duplicate",), ("not_duplicate",), ("duplicate", "another")])
def test_a_rankers_label_is_found_by_name(ranker, labels):
    rows = [(*row[:2], labels[index % len(labels)]) for index, row in enumerate(ROWS[:20])]
    said_yes = Matcher(ranker).predict([row[:2] for row in rows]) > 0.5
    expected = np.mean(said_yes == [row[2] == "duplicate" for row in rows])
    assert evaluate(Matcher(ranker), rows).metrics["accuracy"] == pytest.approx(expected)


def test_a_score_model_reads_whole_numbers_as_scores(tmp_path):
    matcher = Matcher(save(*random_model(num_labels=1, problem_type="regression"), tmp_path))
    labels = [10 * (index % 4) ** 2 for index in range(len(PAIRS))]
    metrics = evaluate(matcher, [(*pair, label) for pair, label in zip(PAIRS, labels, strict=True)]).metrics
    assert metrics["pearson"] == pytest.approx(np.corrcoef(matcher.predict(PAIRS), labels)[0, 1])


@pytest.mark.parametrize(
    ("preset", "task", "noise"),
    [("compact", "ranking", 0.7), ("compact", "classes", 0), ("paper", "ranking", 0)],
)
def test_only_ranking_beyond_the_paper_gets_word_noise(vectors, ranker, train, preset, task, noise):
    assert new_model(load_pairs(PAIRS_FILE, task=task), vectors, preset)[0].config.word_noise == noise
    folder = train(PAIRS_FILE, from_model=ranker, preset=preset, task=task, epochs=1)[1]
    assert Matcher(folder).config.word_noise == noise


def test_word_noise_moves_a_word_alike_in_both_sentences_and_only_in_training():
    model, tokenizer = random_model(word_noise=0.5, char_hidden_size=0)
    ids = torch.tensor(tokenizer(" ".join(WORDS), " ".join(WORDS))["input_ids"])
    clean, again = (model.eval().backbone.words(ids).words() for _ in range(2))
    noisy = model.train().backbone.words(ids).words()
    assert torch.equal(clean, again)
    assert torch.equal(*noisy.chunk(2))
    assert (noisy - clean).square().sum(1).mean().sqrt().item() == pytest.approx(0.5 * 6, rel=0.2)
