import logging

import numpy as np
import pytest
import torch
from helpers import MEMORISED, PAIRS, PAIRS_FILE, ROWS, WORDS, load, random_model, save
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, StaticEmbedding, Transformer
from sklearn.metrics import roc_auc_score
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
)

import bimpm_hf
from bimpm_hf import InputError, Matcher, evaluate
from bimpm_hf.task import Task
from bimpm_hf.training.teachers import Teacher, load_teacher

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "yes", "no", *WORDS]
BERT = {
    "vocab_size": 20,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "initializer_range": 1.0,
}


def with_tokenizer(model, folder):
    tokenizer = BertTokenizer({word: index for index, word in enumerate(VOCABULARY)})
    tokenizer.chat_template = "{% for message in messages %}{{ message['content'] }} {% endfor %}"
    return str(save(model, tokenizer, folder))


def classifier(folder, activation=None):
    model = BertForSequenceClassification(BertConfig(**BERT, num_labels=1))
    model.classifier.bias.data -= 10
    return CrossEncoder(with_tokenizer(model, folder), activation_fn=activation)


def pooled(folder):
    encoder = Transformer(with_tokenizer(BertModel(BertConfig(**BERT)), folder))
    dense = Dense(8, 1, activation_function=None, module_output_name="scores")
    return CrossEncoder(modules=[encoder, Pooling(8), dense])


def causal(folder):
    return CrossEncoder(with_tokenizer(LlamaForCausalLM(LlamaConfig(**BERT)), folder))


def static(folder):
    tokenizer = BertTokenizer({word: index for index, word in enumerate(VOCABULARY)})
    return SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)])


@pytest.mark.parametrize(
    "make",
    [
        classifier,
        lambda folder: classifier(folder, torch.nn.Identity()),
        lambda folder: classifier(folder, torch.nn.Softplus()),
        pooled,
        causal,
        static,
    ],
)
def test_a_teacher_of_any_kind_gives_what_its_own_library_does(make, tmp_path):
    torch.manual_seed(0)
    model, pairs = make(tmp_path / "base"), PAIRS[:10]
    model.save(str(tmp_path / "saved"), create_model_card=False)
    if isinstance(model, CrossEncoder):
        expected = model.predict(pairs)
    else:
        expected = model.similarity_pairwise(*(model.encode(list(side)) for side in zip(*pairs, strict=True)))
    teacher = load_teacher(tmp_path / "saved", None)
    assert_allclose(teacher.task.activate(teacher.run(pairs))[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize("activation", [torch.nn.Identity(), torch.nn.Sigmoid()])
def test_a_student_answers_on_the_scale_of_its_teachers_predict(train, tmp_path, activation):
    torch.manual_seed(0)
    teacher, pairs = classifier(tmp_path / "base", activation), [row[:2] for row in ROWS]
    teacher.save(str(tmp_path / "private-name"), create_model_card=False)
    _, student = train(pairs, teacher=tmp_path / "private-name", epochs=4)
    scores = Matcher(student).predict(pairs)
    assert 0.3 < np.median(scores) / np.median(teacher.predict(pairs)) < 3
    assert_allclose(CrossEncoder(str(student)).predict(pairs), scores, rtol=1e-3)
    assert not any(b"private-name" in path.read_bytes() for path in student.iterdir())


def test_kept_scores_belong_to_the_weights_and_not_to_the_folders_name(tmp_path):
    for seed in (1, 2):
        folder = save(*random_model(seed=seed), tmp_path / f"v{seed}" / "model")
        assert_allclose(load_teacher(folder, None).outputs(PAIRS, tmp_path), Matcher(folder).logits(PAIRS))


def test_a_pickled_teacher_is_refused(tmp_path):
    static(None).save(str(tmp_path), safe_serialization=False, create_model_card=False)
    with pytest.raises(InputError, match="pickle"):
        load_teacher(tmp_path, None)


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

    teacher = Teacher("lengths", "0", Task("scores"), run)
    with pytest.raises(KeyboardInterrupt):
        teacher.outputs(PAIRS, tmp_path)
    assert teacher.outputs(PAIRS, tmp_path)[:, 0].tolist() == [len(first) for first, _ in PAIRS]
    assert len(calls) == 5  # four chunks, and the one cut short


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
    assert [teacher.task.kind for teacher in teachers] == ["scores", "scores"]  # neither has a sigmoid
    metrics = bimpm_hf.train(MEMORISED, tmp_path, teacher=encoder, epochs=2)
    assert Matcher(tmp_path).config.sources == [f"vectors: {encoder}", f"teacher: {encoder}"]
    assert metrics["roc_auc"] > 0.7


def test_real_validation_labels_judge_a_student_of_unlabelled_pairs(train, trained, tmp_path):
    (tmp_path / "data").mkdir()
    MEMORISED["train"].remove_columns("label").to_csv(tmp_path / "data" / "train.csv")
    (tmp_path / "data" / "validation.csv").write_bytes(PAIRS_FILE.read_bytes())
    metrics, folder = train(tmp_path / "data", teacher=trained)
    assert metrics["roc_auc"] == pytest.approx(
        evaluate(Matcher(folder), tmp_path / "data")["roc_auc"], abs=1e-3
    )
