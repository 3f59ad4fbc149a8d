"""One training run, from a source of pairs to a saved model."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict
from transformers import TrainingArguments, set_seed

from ..data.pairs import load_pairs, task_of
from ..inference.scoring import Scorer
from ..loading import pick_device
from .batches import Batches
from .building import new_model
from .calibration import calibrate
from .metrics import measure
from .presets import default_epochs, find_preset
from .splits import column, pairs_of, training_split, with_validation
from .trainer import PairTrainer

logger = logging.getLogger(__name__)


def train(data, output, preset="compact", vectors=None, epochs=None, seed=0, model="bimpm", config=None, learning_rate=None, batch_size=None):
    recipe = find_preset(preset)
    data = load_pairs(data)
    rows, validation = with_validation(training_split(data), data.get("validation"), seed)
    set_seed(seed)
    model, tokenizer = new_model(DatasetDict(train=rows), vectors, recipe, model, **(config or {}))
    scorer = Scorer.of(model, tokenizer)
    sentences, places = scorer.read(text for pair in pairs_of(rows) for text in pair)
    columns = {"labels": np.array(column(rows, "label"))}
    if recipe.extras and task_of(rows) == "ranking":
        columns["group"] = np.array(column(rows, "group"))
    batches = Batches(sentences, places.reshape(-1, 2), columns, columns.get("group", np.arange(len(rows))), batch_size or recipe.batch_size, 512, seed)
    vp, vl = pairs_of(validation), np.array(column(validation, "label"))
    vg = column(validation, "group") if "group" in validation.features else None
    args = TrainingArguments(
        output_dir=str(Path(output) / "checkpoints"), per_device_train_batch_size=1, train_sampling_strategy="sequential",
        num_train_epochs=epochs or default_epochs(len(rows)), learning_rate=learning_rate or recipe.learning_rate,
        lr_scheduler_type="linear" if recipe.extras else "constant", max_grad_norm=5, eval_strategy="epoch", save_strategy="epoch",
        save_total_limit=2, load_best_model_at_end=True, metric_for_best_model={"ranking": "map", "scores": "pearson", "classes": "accuracy"}[task_of(rows)],
        remove_unused_columns=False, use_cpu=True, disable_tqdm=True, report_to=[], seed=seed, logging_strategy="no",
    )
    trainer = PairTrainer(model, tokenizer, args, batches, lambda: measure(Scorer.of(model, tokenizer).logits(vp), vl, vg))
    print(trainer.train().metrics)
    if recipe.extras:
        calibrate(model, Scorer.of(model, tokenizer).logits(vp), vl)
    model.save_pretrained(output); tokenizer.save_pretrained(output)
    return trainer.validate()
