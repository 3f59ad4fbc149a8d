"""Starting from a trained model: its head if the labels fit, and room for the new words."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset

from ..errors import InputError
from ..label_names import match_labels
from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import PairForSequenceClassification
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..models.words import unknown_vectors
from ..pairs.datasets import task_of
from ..runtime.checkpoints import find_model, is_starter, load_backend_tokenizer, load_model, public_name
from ..runtime.scoring import Scorer
from .building import head_config, texts_of
from .card import STARTER_SOURCE
from .vocabulary import TRAINING_WORDS, WordCounts

logger = logging.getLogger(__name__)

CHANGEABLE = ("dropout", "freeze_word_vectors", "max_sentence_length", "symmetric", "word_noise")


@dataclass
class Start:
    """The model to go on from, and what the new model's card may call it."""

    folder: Path
    source: str


def shared_labels(config: PairConfig, pairs: Dataset) -> list[str] | None:
    """The model's class names, if it has a class for each label of `pairs`."""
    known = config.output_names
    if task_of(pairs) != "classes" or "label" not in pairs.features or len(known) < 2:
        return None
    try:
        match_labels(pairs.features["label"].names, known)
    except InputError:
        return None
    return known


def find_start(source: str | Path, changes: dict[str, Any]) -> Start:
    """What would fail later fails now."""
    if fixed := changes.keys() - CHANGEABLE:
        raise InputError(
            f"A trained model's {min(fixed)} cannot change; with --from, set only {', '.join(CHANGEABLE)}."
        )
    folder = find_model(source)
    load_backend_tokenizer(folder)
    return Start(folder, STARTER_SOURCE if is_starter(folder) else f"weights: {public_name(source)}")


def fit_head(model: PairForSequenceClassification, head: dict[str, Any], pairs: Dataset) -> bool:
    """Give the model an output for each label of `head`, in order. Returns whether they are its old ones."""
    config, names, layer = model.config, list(head["id2label"].values()), model.head.output
    same_kind = config.problem_type in (head["problem_type"], None) and layer.out_features == len(names)
    if not (same_kind and (len(names) == 1 or shared_labels(config, pairs))):
        logger.info("The labels differ from the model's, so it gets a new head.")
        model.head.output = torch.nn.Linear(layer.in_features, len(names))
        return False
    if len(names) > 1:
        order = match_labels(names, config.output_names)
        layer.load_state_dict({name: weights[order] for name, weights in layer.state_dict().items()})
    return True


def continue_from(
    start: Start, pairs: Dataset, changes: dict[str, Any]
) -> tuple[PairForSequenceClassification, BiMPMTokenizer]:
    model, tokenizer = load_model(start.folder), BiMPMTokenizer.from_pretrained(start.folder)
    config, head = model.config, head_config(pairs)
    if fits := fit_head(model, head, pairs):
        head |= {"score_mean": config.score_mean, "score_scale": config.score_scale}
    other_task = not fits or (is_starter(start.folder) and head["id2label"] != config.id2label)
    if other_task and config.symmetric and "symmetric" not in changes:
        logger.info("The order of a pair may matter for these labels; if it does not, add --symmetric.")
        head["symmetric"] = False
    config.update(head | changes | {"sources": [*(config.sources or []), start.source]})
    config.validate()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = config.dropout
    model.freeze_vectors()

    scorer = Scorer.of(model, tokenizer)
    scorer.read(texts_of(pairs.take(min(len(pairs), 2000))))
    del scorer.tally["truncated"]  # reported later, for all rows
    scorer.report()
    return model, add_words(model, tokenizer, pairs)


def add_words(
    model: PairForSequenceClassification, tokenizer: BiMPMTokenizer, pairs: Dataset
) -> BiMPMTokenizer:
    """Make the data's common unknown words learnable. Until they are trained, no score changes."""
    if len(tokenizer) != tokenizer.vocab_size or len(tokenizer) != model.config.vocab_size:
        return tokenizer  # its owner has added tokens by hand, at the ids that we would take
    known = tokenizer.known_words()
    counts, listed = WordCounts.of(texts_of(pairs), tokenizer.backend_tokenizer), set(known)
    new = [word for word in counts.frequent_first() if word not in listed and counts.is_common(word)][
        :TRAINING_WORDS
    ]
    logger.info(
        "The model knows %.1f%% of the training text, and learns %d new words.",
        100 * counts.coverage(known),
        len(new),
    )
    if not new:
        return tokenizer
    model.resize_token_embeddings(len(tokenizer) + len(new), mean_resizing=False)
    model.backbone.words.set_words(
        len(tokenizer), new, unknown_vectors(new, model.config.word_size) / model.config.word_scale
    )
    lower_cases = tokenizer.backend_tokenizer.normalizer.normalize_str("A") == "a"
    return BiMPMTokenizer.from_words([*known, *new], lower_cases)
