"""One training run, stage by stage, from a source of pairs to a saved model."""

import hashlib
import json
import logging
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..errors import InputError
from ..pairs.matches import Matches
from ..pairs.pairs import Pairs
from ..pairs.splits import read_splits
from ..quiet import quiet_libraries
from ..runtime.torch_engine import pick_device, scorer_of
from ..tables.options import ReadOptions
from .building import NewModel
from .calibration import calibrate
from .card import model_card
from .distillation import Lesson, columns_for, take_lesson
from .encoders.cosine import cosine_metrics, start_from_cosine
from .encoders.kept_states import states_kept
from .encoders.start import NewEncoderModel
from .fitting import fit
from .options import TrainOptions
from .output import Output
from .preparing import prepare_splits
from .presets import DEFAULT_PRESET, LARGE_DATA, MOSTLY_MADE, Preset, find_preset
from .publishing import prepare_repository, upload
from .searching import retrieved_splits
from .splits import Splits, learnable, training_split
from .teachers import Teacher, load_teacher
from .trainer import is_first_process
from .transfer import TrainedModel

logger = logging.getLogger(__name__)

Start = NewModel | NewEncoderModel | TrainedModel


@dataclass
class Result:
    model: Any
    tokenizer: Any
    metrics: dict[str, float]
    settings: dict[str, Any]  # for the card


@quiet_libraries()
def train(data: Any, output: str | Path, **options: Any) -> dict[str, float]:
    """Train a model on `data`, save it in the folder `output`, and return its validation metrics.

    `data` is anything that `load_pairs` takes. `options` are those of `load_pairs` and of `TrainOptions`.
    """
    # Whatever can be refused is refused before the long stages.
    reading = {field.name: options.pop(field.name) for field in fields(ReadOptions) if field.name in options}
    chosen = TrainOptions(**options)
    out = Output(output, chosen.resume)
    require_outside(chosen.teacher_scores, out.folder)
    start = open_start(chosen)
    teacher = load_teacher(chosen.teacher, chosen.device) if chosen.teacher else None
    record_fields = start.fields or (teacher.fields if teacher else None)
    cheap_pairs = bool(teacher and teacher.run_remembering)
    splits = prepare_splits(data, ReadOptions(**reading, fields=record_fields), chosen, cheap_pairs)
    splits = start.in_own_terms(splits)
    start.preset = preset_for(splits, start.preset, chosen)
    if teacher:
        columns_for(splits.train.task or splits.validation.task, teacher)  # refuses labels that it lacks
    writes = is_first_process(chosen.device)
    repository = None
    if chosen.push_to_hub and writes:
        task = splits.train.task or (teacher and teacher.task)
        repository = prepare_repository(chosen.push_to_hub, chosen.public, task.outputs if task else [])

    with out.running(identity(chosen, start, splits, teacher)) if writes else nullcontext():
        if teacher:
            kept = Path(chosen.teacher_scores or out.checkpoints).expanduser()
            result = distil(start, take_lesson(teacher, splits, kept), chosen, out)
        else:
            result = learn(start, splits, chosen, out)
        if not writes:
            return result.metrics
        location = repository.id if repository else None
        name = location.rpartition("/")[2] if location else out.folder.resolve().name
        card = model_card(result.model.config, result.metrics, result.settings, name, location)
        files = out.finish(result.model, result.tokenizer, card)
    logger.info("Saved the model in %s.", output)
    if repository:
        upload(out.folder, files, repository)
    return result.metrics


@quiet_libraries()
def new_model(
    data: Any,
    vectors: str | Path | None = None,
    preset: str | Preset = DEFAULT_PRESET,
    model: str = "bimpm",
    encoder: str | Path | None = None,
    **config: Any,
) -> tuple[Any, Any]:
    """An untrained model with a head for the labels of `data`, and a tokenizer for its words.

    Args:
        data: Anything that `load_pairs` takes or gives. Only the training split is looked at.
        vectors: A vector file, a spaCy model's folder or an encoder; by default all-MiniLM-L6-v2.
        model: The architecture.
        encoder: A pretrained encoder to take the place of the first two layers.
        config: Values that override the preset's.
    """
    start = open_start(
        TrainOptions(vectors=vectors, preset=preset, model=model, encoder=encoder, config=config)
    )
    pairs = learnable(training_split(read_splits(data, ReadOptions())))
    built, tokenizer, _ = start.build(pairs)
    if encoder:
        start_from_cosine(built, tokenizer, pairs)
    return built.train(), tokenizer


def preset_for(splits: Splits, preset: Preset, chosen: TrainOptions) -> Preset:
    """The start's `preset`, as the kind and size of the data change it."""
    train = splits.train
    if splits.searches:
        return preset.on_groups() if splits.searches[0].groups else preset
    if not chosen.encoder:
        is_mostly_made = len(splits.further or ()) >= MOSTLY_MADE * len(train)
        return preset.on_made_pairs() if is_mostly_made else preset
    is_large = len(train) >= LARGE_DATA and train.task and train.task.kind == "classes"
    if is_large and chosen.config_values.get("freeze_encoder", True):
        return find_preset(chosen.preset).on_encoder_with_large_data()
    return preset


def require_outside(kept: str | Path | None, output: Path) -> None:
    if kept and Path(kept).expanduser().resolve().is_relative_to(output.resolve()):
        raise InputError(
            "The output folder is for the model alone; give `teacher_scores=` a folder outside it."
        )


def open_start(chosen: TrainOptions) -> Start:
    preset = find_preset(chosen.preset)
    if chosen.from_model:
        return TrainedModel(chosen.from_model, chosen.revision, preset, chosen.config_values)
    if chosen.encoder:
        return NewEncoderModel(chosen.encoder, preset, chosen.config_values)
    return NewModel(chosen.vectors, chosen.model or "bimpm", preset, chosen.config_values)


def learn(
    start: Start, splits: Splits, chosen: TrainOptions, out: Output, lesson: Lesson | None = None
) -> Result:
    """Build the model, keep its best epoch, calibrate it and measure it."""
    assert splits.train.task
    set_seed(chosen.seed)
    model, tokenizer, knows_task = start.build(splits.train)
    recipe_for = start.preset.recipe_for_mined if splits.miner else start.preset.recipe_for
    recipe = recipe_for(splits.train.task, len(splits.train), not chosen.from_model)
    recipe = replace(recipe, **chosen.recipe_values)
    targets = lesson.targets if lesson else None
    model.to(pick_device(chosen.device))
    with states_kept(model, tokenizer, splits, out.checkpoints, str(start.identity)):
        if splits.searches:
            splits = retrieved_splits(splits, model, tokenizer, chosen.seed)
        if chosen.encoder:
            start_from_cosine(model, tokenizer, splits.train)
        of_cosine = cosine_metrics(model, tokenizer, splits)
        settings = fit(model, tokenizer, splits, targets, recipe, chosen, out, knows_task)
        scorer = scorer_of(model, tokenizer)
        if start.preset.calibrated and not (lesson and lesson.own_task):
            assert splits.validation.labels is not None
            calibrate(model, scorer.logits(splits.validation), splits.validation.labels)
        logits = scorer.logits(splits.validation)
    metrics = splits.measure(logits)
    if splits.exam:
        metrics |= splits.exam.fit_thresholds(model.config, logits)
    if of_cosine:
        shown = ", ".join(f"{name} {metrics[name]:.4f} ({value:.4f})" for name, value in of_cosine.items())
        logger.info("On validation, with the encoder's plain cosine in brackets: %s", shown)
    return Result(model, tokenizer, metrics, settings)


def distil(start: Start, lesson: Lesson, chosen: TrainOptions, out: Output) -> Result:
    result = learn(start, lesson.splits, chosen, out, lesson)
    config = result.model.config
    config.sources.append(f"teacher: {lesson.teacher.name}")
    if lesson.own_task:  # it has learned the teacher's logits, so it takes the teacher's activation
        config.update(lesson.own_task.head_config())
    if lesson.labelled_validation:
        result.settings["validation labels"] = "model-labelled by the teacher, so the results show agreement"
    logger.info("%s", lesson.side_by_side(scorer_of(result.model, result.tokenizer).logits, result.metrics))
    return result


def identity(chosen: TrainOptions, start: Start, splits: Splits, teacher: Teacher | None) -> dict[str, str]:
    """What a resumed run must share with the interrupted one, however its options are spelled."""
    values = {
        "seed": chosen.seed,
        "preset": asdict(start.preset),
        "epochs, batch size or learning rate": chosen.recipe_values,
        "config values": chosen.config_values,
        "starting weights": start.identity,
        "teacher": teacher and teacher.digest,
        "data": [fingerprint(pairs) for pairs in (splits.train, splits.validation, splits.further) if pairs],
        "groups or matches": [fingerprint_search(matches) for matches in splits.searches or ()],
    }
    return {name: json.dumps(value, sort_keys=True) for name, value in values.items()}


def fingerprint_search(matches: Matches) -> str:
    contents = ascii([matches.answers, matches.collection, matches.groups])
    return hashlib.sha256(contents.encode()).hexdigest()[:16]


def fingerprint(pairs: Pairs) -> str:
    digest = hashlib.sha256(repr(pairs.task).encode())
    for pair in pairs:
        digest.update(ascii(pair).encode())
    for values in (pairs.labels, pairs.groups):
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()[:16]
