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
from typing import Any, NamedTuple

import numpy as np
import starter_edits as edits
import torch
from datasets import Dataset
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup, set_seed

import bimpm_hf
from bimpm_hf import BiMPMForSequenceClassification, BiMPMTokenizer, load_pairs, load_vectors
from bimpm_hf.evaluation.report import measure_on
from bimpm_hf.models import vocabulary
from bimpm_hf.models.modeling_pair import Head
from bimpm_hf.runtime.checkpoints import CARD_FILE, load_model
from bimpm_hf.runtime.scoring import Scorer
from bimpm_hf.training.batches import Batches
from bimpm_hf.training.building import head_values, texts_of
from bimpm_hf.training.calibration import calibrate
from bimpm_hf.training.losses import batch_loss
from bimpm_hf.training.presets import ACCURATE, RANKING_NOISE
from bimpm_hf.training.teachers import load_teacher
from bimpm_hf.training.validation import column, pairs_of
from bimpm_hf.training.vocabulary import WordCounts
from bimpm_hf.vectors.loading import DEFAULT_VECTORS

TEACHER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MAX_WORDS = 40_000  # in float16, the folder then stays under 12 MB
PRESET = replace(ACCURATE, max_word_size=128, muon=False)
SNLI_LABELS = ["entailment", "neutral", "contradiction"]


class Task(NamedTuple):
    head: Head
    batches: Batches
    passes: int = 1
    word_noise: float = 0.0


def open_folder(folder: Path) -> tuple[Any, BiMPMTokenizer]:
    return load_model(folder), BiMPMTokenizer.from_pretrained(folder)


def widen_vocabulary(folder: Path, others: list[Dataset]) -> tuple[Any, BiMPMTokenizer]:
    """The Quora model without the stray letters of other scripts, and with the other sets' common words."""
    old, tokenizer = open_folder(folder)
    ids = torch.arange(vocabulary.FIRST_WORD, len(tokenizer))
    words = tokenizer.known_words()
    vectors = old.backbone.words.known(ids)[0].vectors.detach()
    kept = {
        w: v for w, v in zip(words, vectors, strict=True) if all(ord(c) < 0x250 or not c.isalpha() for c in w)
    }

    counts = WordCounts.of(
        (text for pairs in others for text in texts_of(pairs)), tokenizer.backend_tokenizer
    )
    wanted = [
        word
        for word in counts.frequent_first()
        if word not in kept and word.isascii() and counts.is_common(word)
    ]
    source = load_vectors(DEFAULT_VECTORS, max_words=0, needed=[*kept, *wanted[: MAX_WORDS - len(kept)]])
    # The model's vectors are an affine image of the source's, which the words in both give away.
    affine = torch.nn.functional.pad(torch.from_numpy(source.vectors), (0, 1), value=1).double()
    shared = [row for row, word in enumerate(source.words) if word in kept]
    mapping = torch.linalg.lstsq(
        affine[shared], torch.stack([kept[source.words[row]] for row in shared]).double()
    )
    kept = dict(zip(source.words, (affine @ mapping.solution).float(), strict=True)) | kept

    config = copy.deepcopy(old.config)
    config.update(
        {"vocab_size": vocabulary.FIRST_WORD + len(kept), "num_learned_words": 0, "word_scale": 1.0}
    )
    config.update(head_values("classes", ["not_duplicate", "duplicate"]))
    model = BiMPMForSequenceClassification(config)
    model.load_state_dict({k: v for k, v in old.state_dict().items() if ".words." not in k}, strict=False)
    model.backbone.words.vectors.weight[vocabulary.SEP] = old.backbone.words.known(
        torch.tensor([vocabulary.SEP])
    )[0].vectors.detach()
    model.backbone.words.set_words(vocabulary.FIRST_WORD, list(kept), torch.stack(list(kept.values())))
    return model, BiMPMTokenizer.from_words(kept)


def extra_head(model: Any, task: str, names: list[str]) -> Head:
    """It shares its hidden layer with the model's own head, which a fine-tuned model keeps."""
    config = copy.deepcopy(model.config)
    config.update(head_values(task, names) | {"symmetric": False})
    head = Head(config, model.backbone.output_size)
    head.dense = model.head.dense
    return head


def train_together(model: Any, tasks: list[Task], rate: float) -> None:
    steps = []
    for task in tasks:
        for epoch in range(task.passes):
            task.batches.shuffle(epoch)
            steps += [(task, task.batches[index]) for index in range(len(task.batches))]
    modules = torch.nn.ModuleList([model, *(task.head for task in tasks)]).train()
    weights = [weight for weight in modules.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, lr=rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, 200, len(steps))
    for index in tqdm(np.random.default_rng(0).permutation(len(steps)), mininterval=30):
        task, batch = steps[index]
        model.config.word_noise = task.word_noise
        logits = task.head(model.backbone(batch["input_ids"]).pooler_output)
        batch_loss(logits, batch, task.head.config).backward()
        torch.nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.config.word_noise = 0


def rows_of(pairs: Dataset) -> list[edits.Row]:
    return [(*pair, label) for pair, label in zip(pairs_of(pairs), column(pairs, "label"), strict=True)]


def batches(scorer: Scorer, rows: list[edits.Row], **columns: np.ndarray) -> Batches:
    return Batches.read(scorer, rows, {"labels": np.array([row[2] for row in rows]), **columns}, 64, seed=0)


def duplicate_rows(quora: Dataset, snli: Dataset, wikiqa: Dataset) -> tuple[list[edits.Row], list[edits.Row]]:
    """What the model's own head learns from, in the second stage and in the third."""
    questions = rows_of(quora)
    same = [row[:2] for row in questions if row[2]]
    statements = sorted(
        {*column(snli, "text_pair"), *(text for text in column(wikiqa, "text_pair") if len(text) < 120)}
    )
    texts = [*dict.fromkeys(texts_of(quora)), *statements]

    rows = questions + edits.edited_pairs(
        same, statements, [edits.negated, edits.renumbered, edits.swapped], 7_000
    )
    rows += edits.recast_pairs(texts, 12_000)
    # Rewordings in other words are rare, so they count three times.
    rows += 2 * [row for row in questions if row[2] and edits.overlap(*map(edits.words_of, row[:2])) < 0.22]
    rows += filter(None, (edits.from_inference(*row[:2], SNLI_LABELS[row[2]]) for row in rows_of(snli)))

    everyday = edits.edited_pairs(same, statements, [edits.opposed], 12_000) + edits.phrase_pairs(
        texts, 5_000
    )
    return rows, everyday + Random(0).sample(rows, min(len(rows), 100_000))


def other_tasks(
    model: Any, scorer: Scorer, snli: Dataset, wikiqa: Dataset, trecqa: Dataset, kept: Path
) -> list[Task]:
    tasks = [Task(extra_head(model, "classes", SNLI_LABELS), batches(scorer, rows_of(snli)), passes=2)]
    teacher, answers = load_teacher(TEACHER, None), extra_head(model, "ranking", ["relevant"])
    for pairs, passes in ((wikiqa, 4), (trecqa, 2)):
        # Quartered, the teacher's logits weigh about as much in the loss as the other tasks' labels.
        columns = {
            "teacher": teacher.outputs(pairs_of(pairs), kept) / 4,
            "group": np.array(column(pairs, "group")),
        }
        tasks.append(Task(answers, batches(scorer, rows_of(pairs), **columns), passes, RANKING_NOISE))
    model.config.sources.append(f"teacher: {TEACHER}")
    return tasks


def finish(model: Any, tokenizer: BiMPMTokenizer, validation: Dataset, folder: Path) -> None:
    logits = Scorer.of(model, tokenizer).logits(pairs_of(validation))
    calibrate(model, logits, np.array(column(validation, "label")))
    tokenizer.save_pretrained(folder)
    model.half().save_pretrained(folder)
    model.config.dtype = torch.float32  # stored small, loaded whole
    model.config.save_pretrained(folder)
    shutil.copy(Path(bimpm_hf.STARTER) / CARD_FILE, folder)
    print(measure_on(validation, bimpm_hf.Matcher(folder).logits(pairs_of(validation))))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("quora", "snli", "wikiqa", "trecqa"):
        parser.add_argument(f"--{name}", required=True, help="a folder of splits or a Hub id")
    parser.add_argument("--work", type=Path, required=True, help="keeps each stage and the teacher's scores")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bimpm_hf").setLevel(logging.INFO)

    quora = load_pairs(args.quora)
    snli, wikiqa, trecqa = (load_pairs(source)["train"] for source in (args.snli, args.wikiqa, args.trecqa))
    duplicates, everyday = duplicate_rows(quora["train"], snli, wikiqa)
    first, second = args.work / "quora", args.work / "together"
    if not (first / "config.json").is_file():
        bimpm_hf.train(quora, first, preset=PRESET, symmetric=True, resume=True)
    if not (second / CARD_FILE).is_file():
        set_seed(0)
        model, tokenizer = widen_vocabulary(first, [snli, wikiqa, trecqa])
        scorer = Scorer.of(model, tokenizer)
        others = other_tasks(model, scorer, snli, wikiqa, trecqa, args.work / "teacher")
        train_together(model, [Task(model.head, batches(scorer, duplicates)), *others], rate=1.5e-3)
        finish(model, tokenizer, quora["validation"], second)

    set_seed(0)
    model, tokenizer = open_folder(second)
    train_together(model, [Task(model.head, batches(Scorer.of(model, tokenizer), everyday))], rate=7e-4)
    # Halfway back keeps most of what this stage taught, and most of the accuracy on Quora that it cost.
    for weight, before in zip(model.parameters(), load_model(second).parameters(), strict=True):
        weight.data.lerp_(before.data, 0.5)
    finish(model, tokenizer, quora["validation"], args.output)


if __name__ == "__main__":
    main()
