"""One training run, from a source of pairs to a saved model."""

import logging
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate.utils import broadcast_object_list
from datasets import Dataset, DatasetDict
from transformers import TrainingArguments, set_seed

from ..evaluation.report import measure_on
from ..pairs.datasets import load_pairs, task_of
from ..runtime.checkpoints import is_starter, load_config
from ..runtime.scoring import Scorer
from ..tables.options import ReadOptions
from ..vectors.loading import open_source
from .batches import Batches
from .building import build_model, check_config, head_values
from .calibration import calibrate
from .card import model_card
from .distillation import as_targets, in_teachers_terms, side_by_side, teacher_columns, with_teacher_labels
from .options import TrainOptions
from .output import Output
from .presets import SMALL_DATA, Preset, find_preset
from .publishing import prepare_repository, upload
from .teachers import Teacher, load_teacher
from .trainer import PairTrainer, training_arguments
from .transfer import Start, continue_from, find_start, shared_labels
from .validation import answerable, column, pairs_of, training_split, with_validation

logger = logging.getLogger(__name__)

ENGLISH = {"the", "is", "are", "of", "to", "and", "what", "how", "with", "that"}


@dataclass
class Splits:
    train: Dataset
    validation: Dataset
    teacher_train: np.ndarray | None = None  # the outputs that a teacher asks of the student
    teacher_validation: np.ndarray | None = None


def train(data: Any, output: str | Path, **options: Any) -> dict[str, float]:
    """Train a model on `data`, save it in the folder `output`, and return its validation metrics.

    `data` is anything that `load_pairs` takes. `options` are those of `load_pairs` and of `TrainOptions`.
    """
    reading = {field.name: options.pop(field.name) for field in fields(ReadOptions) if field.name in options}
    chosen = TrainOptions(**options)
    recipe, out = find_preset(chosen.preset), Output(output, chosen.resume)
    start = find_start(chosen.from_model, chosen.config_values) if chosen.from_model else None
    if start:
        recipe = replace(recipe, muon=False)
    else:
        check_config(chosen.model or "bimpm", recipe, chosen.config_values)
    if chosen.vectors:
        open_source(chosen.vectors)  # a wrong name fails now, not after the long steps
    splits = read_splits(data, reading, chosen, start)
    labelled, judged = ("label" in part.features for part in (splits.train, splits.validation))
    teacher = load_teacher(chosen.teacher, chosen.device) if chosen.teacher else None
    if teacher and judged and not labelled:
        splits.validation = in_teachers_terms(splits.validation, teacher)
    columns = teacher_columns(teacher, splits.train) if teacher else []
    args = training_arguments(out.checkpoints, chosen, recipe, splits.train)
    writes = args.process_index == 0
    repository = (
        prepare_repository(chosen.push_to_hub, chosen.public) if chosen.push_to_hub and writes else None
    )

    with out.running(chosen, splits.train, writes):
        if teacher:
            splits = taught(splits, teacher, columns, out.checkpoints, writes)
        set_seed(chosen.seed)
        model, tokenizer = starting_model(splits.train, chosen, recipe, start)
        settings = fit(model, tokenizer, splits, chosen, recipe, args, out)
        scorer = Scorer.of(model, tokenizer)
        if recipe.extras and labelled:
            calibrate(
                model,
                scorer.logits(pairs_of(splits.validation)),
                np.array(column(splits.validation, "label")),
            )
        metrics = measure_on(splits.validation, scorer.logits(pairs_of(splits.validation)))
        if not writes:
            return metrics
        if teacher:
            model.config.sources.append(f"teacher: {teacher.name}")
            if not labelled and teacher.gives_logits and len(teacher.labels) == 1:
                model.config.update(head_values("ranking", teacher.labels))  # the scores learned were logits
        if not judged:
            logger.info("The validation rows have no labels, so the metrics show agreement with the teacher.")
            settings["validation labels"] = (
                "model-labelled by the teacher, so the results show agreement with it"
            )
        name = repository.rpartition("/")[2] if repository else out.folder.resolve().name
        card = model_card(model.config, task_of(splits.train), metrics, settings, name, repository)
        files = out.finish(model, tokenizer, card)
    logger.info("Saved the model in %s.", output)
    if teacher:
        logger.info(
            "%s", side_by_side(teacher, scorer.logits, splits.validation, splits.teacher_validation, metrics)
        )
    if repository:
        upload(out.folder, files, repository)
        logger.info("Uploaded it to %s.", repository)
    return metrics


def read_splits(data: Any, reading: dict[str, Any], chosen: TrainOptions, start: Start | None) -> Splits:
    loaded = load_pairs(data, **reading)
    if reading.get("split"):
        loaded = DatasetDict(train=next(iter(loaded.values())))
    pairs = training_split(loaded, labelled=chosen.teacher is None)
    # The starter's labels stand in for any yes and no, so the data keeps its own names for them.
    if start and not is_starter(start.folder) and (known := shared_labels(load_config(start.folder), pairs)):
        loaded = load_pairs(loaded, labels=known, task="classes")
    train, validation = with_validation(loaded["train"], loaded.get("validation"), chosen.seed)
    return Splits(train if chosen.teacher else answerable(train), validation)


def taught(splits: Splits, teacher: Teacher, columns: list[int], folder: Path, computes: bool) -> Splits:
    parts = splits.train, splits.validation
    outputs = [teacher.outputs(pairs_of(part), folder)[:, columns] if computes else None for part in parts]
    on_train, on_validation = broadcast_object_list(outputs)
    if "label" in splits.train.features:
        return Splits(*parts, *as_targets(splits.train, on_train, on_validation))
    train = with_teacher_labels(splits.train, teacher, on_train)
    validation = splits.validation
    if "label" not in validation.features:
        validation = with_teacher_labels(validation, teacher, on_validation)
    return Splits(train, validation, on_train, on_validation)


def starting_model(
    pairs: Dataset, chosen: TrainOptions, recipe: Preset, start: Start | None
) -> tuple[Any, Any]:
    if start:
        return continue_from(start, pairs, recipe.config_for(task_of(pairs)) | chosen.config_values)
    sample = " ".join(pairs[:200]["text"] + pairs[:200]["text_pair"]).lower().split()
    if len(pairs) < SMALL_DATA and sum(word in ENGLISH for word in sample) > len(sample) / 25:
        logger.info(
            "For a small English set, --from starter is usually more accurate; its card gives its terms."
        )
    return build_model(pairs, chosen.vectors, recipe, chosen.model or "bimpm", chosen.config_values)


def fit(
    model: Any,
    tokenizer: Any,
    splits: Splits,
    chosen: TrainOptions,
    recipe: Preset,
    args: TrainingArguments,
    out: Output,
) -> dict[str, Any]:
    """Leave in `model` the weights of its best epoch. Returns the settings used."""
    pairs = splits.train
    columns = {"labels": np.array(column(pairs, "label"))}
    if task_of(pairs) == "scores":
        columns["labels"] = columns["labels"].astype(np.float32)  # not every device has float64
    if recipe.ranks(task_of(pairs)):
        columns["group"] = np.array(column(pairs, "group"))
    if splits.teacher_train is not None:
        columns["teacher"] = splits.teacher_train
    batch_size = chosen.batch_size or recipe.batch_size_for(len(pairs))
    batches = Batches.read(Scorer.of(model, tokenizer), pairs_of(pairs), columns, batch_size, chosen.seed)
    validation = pairs_of(splits.validation)

    def validate() -> dict[str, float]:
        return measure_on(splits.validation, Scorer.of(model, tokenizer).logits(validation))

    muon = recipe.uses_muon(len(pairs), task_of(pairs))
    trainer = PairTrainer(model, tokenizer, args, batches, validate, muon)
    trainer.train(resume_from_checkpoint=out.last_checkpoint())
    trainer.accelerator.wait_for_everyone()  # the checkpoints are about to be removed
    state: Any = trainer.state
    return {
        "preset": chosen.preset if isinstance(chosen.preset, str) else "custom",
        "training pairs": len(pairs),
        "validation pairs": len(validation),
        "epochs": round(state.epoch),
        "best epoch": round(state.best_global_step * state.epoch / state.global_step),
        "optimizer": "Muon and Adam" if muon else "Adam",
        "learning rate": args.learning_rate,
        "batch size": batch_size * args.world_size,
        "seed": chosen.seed,
    }
