import evaluate
import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import PAIRS, PAIRS_FILE, ROOT, ROWS, load, logits_of, random_model, save
from numpy.testing import assert_allclose
from sentence_transformers.cross_encoder import (
    CrossEncoder,
    CrossEncoderTrainer,
    CrossEncoderTrainingArguments,
)
from sklearn.metrics import average_precision_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments, pipeline

from bimpm_hf import Matcher, compute_metrics, load_pairs
from bimpm_hf.training.evaluate_modules import Accuracy


def trainer_for(folder, output, model=None, rows=None, extra=None, task=None, **arguments):
    loaded, tokenizer = load(folder, **dict.fromkeys(("dropout", "typo_rate"), arguments.pop("dropout", 0.1)))
    pairs = load_pairs(PAIRS_FILE, task=task)["train"].take(64)
    data = pairs.map(lambda row: tokenizer(row["text"], row["text_pair"]))
    return Trainer(
        **model or {"model": loaded},
        args=TrainingArguments(
            output, **{"learning_rate": 1e-2, "report_to": [], "use_cpu": True} | arguments
        ),
        train_dataset=rows(data) if rows else data,
        eval_dataset=data,
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
        **extra or {},
    )


def changed(before, after):
    return {
        name
        for name, weight in before.state_dict().items()
        if not torch.equal(weight, after.state_dict()[name])
    }


def test_plain_trainer_keeps_the_vectors_frozen_and_resumes_to_the_same_weights(trained, tmp_path):
    whole = trainer_for(trained, tmp_path, num_train_epochs=2, save_steps=5)
    whole.train()
    start = load(trained)[0]
    assert set(start.state_dict()) - changed(start, whole.model) == {
        "backbone.words.vectors.weight",
        "backbone.words.spellings",
        "backbone.words.hashed.counters",
    }
    resumed = trainer_for(tmp_path / "checkpoint-5", tmp_path / "again", num_train_epochs=2)
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-5"))
    assert not changed(whole.model, resumed.model)


def test_trainers_pickle_is_listed_for_the_hub_to_leave_out(tmp_path):
    (tmp_path / ".gitignore").write_text("notes")
    trainer_for(ROOT / "tests" / "format_1", tmp_path, max_steps=2, save_steps=1).train()
    assert (tmp_path / ".gitignore").read_text().split() == ["notes", "training_args.bin"]
    assert (tmp_path / "checkpoint-2" / ".gitignore").read_text().split() == ["training_args.bin"]


def test_gradient_accumulation_equals_a_larger_batch(trained, tmp_path):
    common = {"max_steps": 2, "dropout": 0.0, "optim": "sgd", "max_grad_norm": 0, "learning_rate": 0.5}
    large = trainer_for(trained, tmp_path, per_device_train_batch_size=16, **common)
    large.train()
    small = trainer_for(
        trained, tmp_path, per_device_train_batch_size=4, gradient_accumulation_steps=4, **common
    )
    small.train()
    assert_close(small.model.state_dict(), large.model.state_dict())


def test_early_stopping_model_init_and_tensorboard(trained, tmp_path):
    trainer = trainer_for(
        trained,
        tmp_path,
        model={"model_init": lambda: load(trained)[0]},
        extra={"callbacks": [EarlyStoppingCallback(1, early_stopping_threshold=1)]},
        num_train_epochs=9,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="roc_auc",
        report_to="tensorboard",
    )
    trainer.train()
    assert trainer.state.epoch == 2
    curves = EventAccumulator(str(next(tmp_path.rglob("events.*")))).Reload()
    assert max(point.value for point in curves.Scalars("eval/roc_auc")) == pytest.approx(
        trainer.state.best_metric
    )


@pytest.mark.parametrize(
    "arguments", [{"bf16": True}, {"rows": Dataset.to_iterable_dataset}], ids=["bf16", "stream"]
)
def test_trainer_learns(trained, tmp_path, arguments):
    trainer = trainer_for(trained, tmp_path, max_steps=24, **arguments)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before


def test_trainer_gives_ranking_metrics_and_the_models_logits(ranker, tmp_path):
    result = (
        trainer := trainer_for(ranker, tmp_path, task="ranking", label_names=["labels", "group"])
    ).predict(trainer.eval_dataset)
    labels, groups = result.label_ids
    precisions = [
        average_precision_score(labels[groups == group], result.predictions[groups == group, 0])
        for group in set(groups[labels == 1])
    ]
    assert result.metrics["test_map"] == pytest.approx(np.mean(precisions))
    assert_allclose(result.predictions, Matcher(ranker).logits([row[:2] for row in ROWS[:64]]), atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_text_classification_pipeline(trained, ranker, batch_size):
    for folder in (trained, ranker):
        matcher, classify = Matcher(folder), pipeline("text-classification", str(folder))
        results = classify([{"text": a, "text_pair": b} for a, b in PAIRS], top_k=None, batch_size=batch_size)
        scores = [
            [{r["label"]: r["score"] for r in result}[label] for label in matcher.labels]
            for result in results
        ]
        assert_allclose(np.squeeze(scores), matcher.predict(PAIRS), atol=1e-5)


def test_zero_shot_pipeline(tmp_path):
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    model, tokenizer = random_model(id2label=labels, label2id={name: index for index, name in labels.items()})
    result = pipeline("zero-shot-classification", str(save(model, tokenizer, tmp_path)))(
        "my order", ["post", "sport"]
    )
    pairs = [("my order", f"This example is {label}.") for label in result["labels"]]
    assert_allclose(result["scores"], logits_of(model, tokenizer, pairs)[:, 1].softmax(0), atol=1e-5)


def test_cross_encoder_predicts_ranks_and_trains(trained, ranker, tmp_path):
    assert_allclose(
        CrossEncoder(str(trained)).predict(PAIRS, apply_softmax=True),
        Matcher(trained).predict(PAIRS),
        atol=1e-5,
    )
    model, candidates = CrossEncoder(str(ranker)), sorted({row[1] for row in ROWS[:20]})
    for theirs, ours in zip(
        model.rank("my order", candidates), Matcher(ranker).rank("my order", candidates), strict=True
    ):
        assert theirs == pytest.approx(ours, abs=1e-5)

    rows = Dataset.from_list([{"a": a, "b": b, "label": float(label == "duplicate")} for a, b, label in ROWS])
    arguments = CrossEncoderTrainingArguments(tmp_path / "run", max_steps=4, learning_rate=1e-2, report_to=[])
    CrossEncoderTrainer(model, arguments, rows).train()
    model.save_pretrained(str(tmp_path / "tuned"), create_model_card=False)
    assert_allclose(Matcher(tmp_path / "tuned").predict(PAIRS), model.predict(PAIRS), atol=1e-5)
    assert "backbone.words.vectors.weight" not in (
        moved := changed(load(ranker)[0], load(tmp_path / "tuned")[0])
    )
    assert "head.dense.weight" in moved


def test_cross_encoder_reads_as_much_of_long_unknown_text_as_matcher_does(tmp_path):
    words = [f"слово{number}длинное" for number in range(1200)]
    pairs = [(" ".join(words[:count]), " ".join(words[-count:])) for count in (300, 600)]
    for folder in (save(*random_model(), tmp_path / "new"), ROOT / "tests" / "format_1"):
        logits = CrossEncoder(str(folder)).predict(pairs, activation_fn=torch.nn.Identity())
        assert_allclose(logits, Matcher(folder).logits(pairs), atol=1e-5)
    assert CrossEncoder(str(folder), max_length=4096).max_seq_length == 4096


def test_a_model_that_plain_trainer_fits_to_scores_is_served_without_a_sigmoid(tmp_path):
    model, tokenizer = random_model(num_labels=1)
    rows = [{**tokenizer(*pair), "label": 4.5} for pair in PAIRS[:8]]
    arguments = TrainingArguments(tmp_path, max_steps=30, learning_rate=0.05, report_to=[], use_cpu=True)
    Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
    folder, (text, text_pair) = str(tmp_path / "checkpoint-30"), PAIRS[0]
    scores = [
        Matcher(folder).predict(PAIRS[:1])[0],
        CrossEncoder(folder).predict(PAIRS[0]),
        pipeline("text-classification", folder)({"text": text, "text_pair": text_pair})["score"],
    ]
    assert_allclose(scores, 4.5, atol=0.5)


def test_evaluator(trained):
    pairs, (model, tokenizer) = load_pairs(PAIRS_FILE)["train"].take(50), load(trained)
    result = evaluate.evaluator("text-classification").compute(
        model,
        pairs,
        metric=Accuracy(),
        tokenizer=tokenizer,
        second_input_column="text_pair",
        label_mapping=model.config.label2id,
    )
    predicted = Matcher(trained).predict(pairs).argmax(1)
    assert result["accuracy"] == pytest.approx(np.mean(predicted == pairs["label"]))
