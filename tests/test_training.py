import logging
import re

import numpy as np
import pytest
import torch
from datasets import DatasetDict
from helpers import MEMORISED, PAIRS, PAIRS_FILE, ROWS, WORDS, random_model, save
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from transformers import pipeline

import bimpm_hf
from bimpm_hf import BiMPMTokenizer, InputError, Matcher, evaluate, load_pairs, new_model
from bimpm_hf.pairs.splits import read_splits
from bimpm_hf.runtime.sentences import Sentences
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.training.batches import Batches
from bimpm_hf.training.calibration import calibrate
from bimpm_hf.training.losses import listwise_loss
from bimpm_hf.training.splits import with_validation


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
    assert evaluate(Matcher(folder), PAIRS_FILE)["roc_auc"] > 0.7


def test_further_training_matches_labels_by_name(train, tmp_path):
    start = save(*random_model(id2label={0: "c", 1: "a", 2: "b"}), tmp_path / "start")
    rows = [(*row[:2], "A" if row[2] == "duplicate" else "B") for row in ROWS]
    _, folder = train(rows, from_model=start, learning_rate=1e-9, preset="paper")
    assert Matcher(folder).labels == ["c", "a", "b"]
    assert_allclose(Matcher(folder).predict(PAIRS), Matcher(start).predict(PAIRS), atol=1e-4)


def test_other_labels_get_a_new_head_that_minds_the_order(train, tmp_path):
    start = save(*random_model(symmetric=True), tmp_path / "start")
    _, folder = train([(*row[:2], "xyz"[index % 3]) for index, row in enumerate(ROWS)], from_model=start)
    assert (Matcher(folder).labels, Matcher(folder).config.symmetric) == (["x", "y", "z"], False)


def test_a_nan_loss_stops_the_run_and_leaves_no_model(train, tmp_path):
    with pytest.raises(InputError, match=r"NaN.*learning_rate="):
        train(PAIRS_FILE, learning_rate=1e30)
    assert not any((tmp_path / "out").iterdir())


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
        "vocabulary_fingerprint",
        "unknown_word_share",
        "transformers_version",
        "id2label",
        "label2id",
        "problem_type",
    }
    word, *values = vectors.read_text().splitlines()[20].split()
    assert_allclose(model.get_input_embeddings().weight[tokenizer(word).input_ids[0]], np.float32(values))


def test_held_out_questions_are_whole():
    rows = [(f"question {i // 5}", f"answer {i}", int(i % 5 == 0)) for i in range(500)]
    splits = with_validation(read_splits(rows, ReadOptions(task="ranking"))["train"], None, seed=0)
    assert (len(splits.train), len(splits.validation)) == (450, 50)
    assert not set(splits.train.texts) & set(splits.validation.texts)


def questions(count, answered=lambda question: True):
    """The right one of five candidates repeats two of its question's words."""
    random, rows = np.random.default_rng(0), []
    for question in range(count):
        words = list(random.permutation([f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]))
        for place in range(5):
            right = place == question % 5 and answered(question)
            answer = words[2:6] if right else words[4 + 4 * place : 8 + 4 * place]
            rows.append((" ".join(words[:4]), " ".join(answer), int(right)))
    return rows


def test_a_ranker_learns_to_rank(train):
    rows = questions(200)
    _, folder = train(rows[:750], task="ranking", epochs=4, learning_rate=0.01)
    assert evaluate(folder, rows[750:], task="ranking")["mrr"] > 0.9  # chance is 0.46
    assert Matcher(folder).rank(rows[750][0], [row[1] for row in rows[750:755]])[0]["corpus_id"] == 0


@pytest.mark.parametrize(("task", "kept"), [(None, 200), ("ranking", 110)])
def test_unanswered_questions_are_left_out_only_of_what_is_surely_ranking(train, task, kept, caplog):
    caplog.set_level(logging.INFO, "bimpm_hf")
    rows = questions(40, answered=lambda question: question % 2)
    card = (train([*rows, ("", "wa", 1)], task=task, epochs=1)[1] / "README.md").read_text()
    assert sum(map(int, re.findall(r"(?:training|validation) pairs: (\d+)", card))) == kept
    assert "Left out 1 of 201 rows that have an empty text" in caplog.text
    assert re.search(r"Training on .*column.*task", caplog.text)


def test_fine_tuning_never_ends_worse_than_it_began(train, trained, caplog):
    caplog.set_level(logging.INFO, "bimpm_hf")
    opposite = MEMORISED["train"].map(lambda row: {"label": 1 - row["label"]})
    data = DatasetDict(train=opposite, validation=MEMORISED["train"])
    metrics, folder = train(data, from_model=trained, learning_rate=0.01)
    before = evaluate(trained, PAIRS_FILE)["roc_auc"]
    assert metrics["roc_auc"] == pytest.approx(before) == evaluate(folder, PAIRS_FILE)["roc_auc"]
    assert re.search(f"Before training: .*roc_auc {before:.4f}", caplog.text)
    assert "best epoch: 0" in (folder / "README.md").read_text()
    assert not any(str(trained.parent.name).encode() in path.read_bytes() for path in folder.iterdir())
    assert Matcher(folder).config.sources[-1] == "weights: a local model"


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
    monkeypatch.setattr("bimpm_hf.training.splits.measure", lambda *arguments: {"accuracy": 0.5})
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


@pytest.mark.parametrize("labels", [("duplicate",), ("not_duplicate",), ("duplicate", "another")])
def test_a_rankers_label_is_found_by_name(ranker, labels):
    rows = [(*row[:2], labels[index % len(labels)]) for index, row in enumerate(ROWS[:20])]
    said_yes = Matcher(ranker).predict([row[:2] for row in rows]) > 0.5
    expected = np.mean(said_yes == [row[2] == "duplicate" for row in rows])
    assert evaluate(Matcher(ranker), rows)["accuracy"] == pytest.approx(expected)


def test_a_score_model_reads_whole_numbers_as_scores(tmp_path):
    matcher = Matcher(save(*random_model(num_labels=1, problem_type="regression"), tmp_path))
    pairs = PAIRS[:30]
    labels = [10 * (index % 4) ** 2 for index in range(len(pairs))]
    metrics = evaluate(matcher, [(*pair, label) for pair, label in zip(pairs, labels, strict=True)])
    assert metrics["pearson"] == pytest.approx(np.corrcoef(matcher.predict(pairs), labels)[0, 1])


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
