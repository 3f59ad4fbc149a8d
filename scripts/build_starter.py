"""Rebuild the starter: train on Quora, then on all four sets at once, then briefly on everyday pairs.

python scripts/build_starter.py --quora DATA --snli DATA --wikiqa DATA --trecqa DATA --work DIR --output DIR
"""

import copy
import logging
import shutil
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import starter_edits as edits
import torch
from transformers import set_seed

import bimpm_hf
from bimpm_hf import BiMPMTokenizer
from bimpm_hf.evaluation.metrics import measure
from bimpm_hf.pairs.pairs import Pairs
from bimpm_hf.pairs.splits import read_splits
from bimpm_hf.runtime.checkpoints import CARD_FILE
from bimpm_hf.runtime.torch_engine import load_model, scorer_of
from bimpm_hf.starter import BUNDLED
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.task import Task
from bimpm_hf.training.batches import Batches
from bimpm_hf.training.calibration import calibrate
from bimpm_hf.training.losses import batch_loss
from bimpm_hf.training.presets import ACCURATE, RANKING_NOISE, Recipe
from bimpm_hf.training.teachers import load_teacher
from bimpm_hf.training.trainer import PairTrainer, training_arguments
from bimpm_hf.training.vocabulary import count_words

TEACHER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PRESET = replace(ACCURATE, max_word_size=128, muon=False)
DUPLICATES = Task("classes", ("not_duplicate", "duplicate"))
INFERENCE = Task("classes", ("entailment", "neutral", "contradiction"))
ANSWERS = Task("ranking", ("irrelevant", "relevant"))
# The tasks share the head's hidden layer, which a fine-tuned model keeps. Each has outputs of its own.
OUTPUTS = {DUPLICATES: slice(0, 2), INFERENCE: slice(2, 5), ANSWERS: slice(5, 6)}


class Part(NamedTuple):
    task: Task
    batches: Batches
    passes: int = 1


class Mixture(torch.utils.data.Dataset):
    """The batches of several tasks, in one random order."""

    def __init__(self, parts: list[Part]) -> None:
        steps, self.pairs = [], sum(part.passes * part.batches.pairs for part in parts)
        for task, batches, passes in parts:
            for epoch in range(passes):
                batches.shuffle(epoch)
                steps += [batches[index] | {"task": task} for index in range(len(batches))]
        self.steps = [steps[index] for index in np.random.default_rng(0).permutation(len(steps))]

    def shuffle(self, epoch: int) -> None:
        """There is one epoch."""

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.steps[index]


class MixtureTrainer(PairTrainer):
    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        task = inputs["task"]
        model.config.update(task_config(task))
        return batch_loss(model(inputs["input_ids"]).logits[:, OUTPUTS[task]], inputs, model.config)


def task_config(task: Task) -> dict[str, Any]:
    noise = RANKING_NOISE if task == ANSWERS else 0
    return task.head_config() | {"symmetric": task == DUPLICATES, "word_noise": noise}


def open_folder(folder: Path) -> tuple[Any, BiMPMTokenizer]:
    return load_model(folder), BiMPMTokenizer.from_pretrained(folder)


def resize_outputs(model: Any, count: int) -> None:
    """The first two stay as they are."""
    old, new = model.head.output, torch.nn.Linear(model.head.output.in_features, count)
    new.weight.data[:2], new.bias.data[:2] = old.weight.data[:2], old.bias.data[:2]
    model.head.output = new.to(model.device)


def train_together(model: Any, tokenizer: Any, parts: list[Part], rate: float, validation: Pairs) -> None:
    def validate() -> dict[str, float]:
        model.config.update(task_config(DUPLICATES))
        resize_outputs(narrow := copy.deepcopy(model), 2)
        return measure(validation, scorer_of(narrow, tokenizer).logits(validation))

    resize_outputs(model, 6)
    with TemporaryDirectory() as checkpoints:
        args = training_arguments(Path(checkpoints), Recipe(1, 64, rate, "linear"), seed=0, device=None)
        args.warmup_steps, args.save_strategy, args.load_best_model_at_end = 200, "no", False
        MixtureTrainer(model, tokenizer, args, Mixture(parts), validate, muon=False).train()
    resize_outputs(model, 2)


def rows_of(pairs: Pairs) -> list[edits.Row]:
    return list(zip(pairs.texts, pairs.text_pairs, pairs.labels.tolist(), strict=True))


def batches(model: Any, tokenizer: Any, rows: list[edits.Row], **columns: np.ndarray) -> Batches:
    columns["labels"] = np.array([row[2] for row in rows])
    return Batches.read(tokenizer, (row[:2] for row in rows), columns, 64, model.config, seed=0)


def duplicate_rows(quora: Pairs, snli: Pairs, wikiqa: Pairs) -> tuple[list[edits.Row], list[edits.Row]]:
    """What the model's own head learns from, in the second stage and in the third."""
    questions = rows_of(quora)
    same = [row[:2] for row in questions if row[2]]
    statements = sorted({*snli.text_pairs, *(text for text in wikiqa.text_pairs if len(text) < 120)})
    texts = [*dict.fromkeys(quora.texts + quora.text_pairs), *statements]

    rows = questions + edits.edited_pairs(
        same, statements, [edits.negated, edits.renumbered, edits.swapped], 7_000
    )
    rows += edits.recast_pairs(texts, 12_000)
    # Rewordings in other words are rare, so they count three times.
    rows += 2 * [row for row in questions if row[2] and edits.overlap(*map(edits.words_of, row[:2])) < 0.22]
    rows += filter(None, (edits.from_inference(*row[:2], INFERENCE.names[row[2]]) for row in rows_of(snli)))

    everyday = edits.edited_pairs(same, statements, [edits.opposed], 12_000) + edits.phrase_pairs(
        texts, 5_000
    )
    return rows, everyday + Random(0).sample(rows, min(len(rows), 100_000))


def other_parts(
    model: Any, tokenizer: Any, snli: Pairs, wikiqa: Pairs, trecqa: Pairs, kept: Path
) -> list[Part]:
    parts = [Part(INFERENCE, batches(model, tokenizer, rows_of(snli)), passes=2)]
    teacher = load_teacher(TEACHER, None)
    for pairs, passes in ((wikiqa, 4), (trecqa, 2)):
        # Quartered, the teacher's logits weigh about as much in the loss as the other tasks' labels.
        columns = {"teacher": teacher.outputs(list(pairs), kept) / 4, "group": pairs.groups}
        parts.append(Part(ANSWERS, batches(model, tokenizer, rows_of(pairs), **columns), passes))
    model.config.sources.append(f"teacher: {TEACHER}")
    return parts


def finish(model: Any, tokenizer: BiMPMTokenizer, validation: Pairs, folder: Path) -> None:
    calibrate(model, scorer_of(model, tokenizer).logits(validation), validation.labels)
    tokenizer.save_pretrained(folder)
    model.half().save_pretrained(folder)
    model.config.dtype = torch.float32  # stored small, loaded whole
    model.config.save_pretrained(folder)
    shutil.copy(BUNDLED / CARD_FILE, folder)
    print(measure(validation, bimpm_hf.Matcher(folder).logits(validation)))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("quora", "snli", "wikiqa", "trecqa"):
        parser.add_argument(f"--{name}", required=True, help="a folder of splits or a Hub id")
    parser.add_argument("--work", type=Path, required=True, help="keeps each stage and the teacher's scores")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)

    quora, *others = (
        read_splits(each, ReadOptions()) for each in (args.quora, args.snli, args.wikiqa, args.trecqa)
    )
    (snli, wikiqa, trecqa), validation = (splits["train"] for splits in others), quora["validation"]
    duplicates, everyday = duplicate_rows(quora["train"], snli, wikiqa)
    first, second = args.work / "quora", args.work / "together"
    if not (first / "config.json").is_file():
        bimpm_hf.train(args.quora, first, preset=PRESET, symmetric=True, resume=True)
    if not (second / CARD_FILE).is_file():
        set_seed(0)
        model, tokenizer = open_folder(first)
        texts = (text for pairs in (snli, wikiqa, trecqa) for pair in pairs for text in pair)
        count_words(model.backbone.words, tokenizer, texts)
        parts = [Part(DUPLICATES, batches(model, tokenizer, duplicates))]
        parts += other_parts(model, tokenizer, snli, wikiqa, trecqa, args.work / "teacher")
        train_together(model, tokenizer, parts, 1.5e-3, validation)
        finish(model, tokenizer, validation, second)

    set_seed(0)
    model, tokenizer = open_folder(second)
    train_together(
        model, tokenizer, [Part(DUPLICATES, batches(model, tokenizer, everyday))], 7e-4, validation
    )
    # Halfway back keeps most of what this stage taught, and most of the accuracy on Quora that it cost.
    for weight, before in zip(model.parameters(), load_model(second).parameters(), strict=True):
        weight.data.lerp_(before.data, 0.5)
    finish(model, tokenizer, validation, args.output)


if __name__ == "__main__":
    main()
