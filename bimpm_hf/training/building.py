"""A new model and tokenizer that fit a data set."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from transformers import PreTrainedConfig

from ..architectures import ARCHITECTURES
from ..errors import InputError
from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import PairForSequenceClassification
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..models.vocabulary import FIRST_WORD
from ..pairs.datasets import load_pairs, task_of
from ..vectors.loading import DEFAULT_VECTORS
from .presets import DEFAULT_PRESET, Preset, find_preset
from .validation import column, training_split
from .vocabulary import build_vocabulary

DECIDED_BY_DATA = (
    "vocab_size",
    "word_size",
    "word_scale",
    "num_learned_words",
    "score_mean",
    "score_scale",
    "sources",
    "pad_token_id",
    "format_version",
)
PROBLEM_TYPES = {
    "classes": "single_label_classification",
    "ranking": "multi_label_classification",
    "scores": "regression",
}


def new_model(
    data: Any,
    vectors: str | Path | None = None,
    preset: str | Preset = DEFAULT_PRESET,
    model: str = "bimpm",
    **config: Any,
) -> tuple[PairForSequenceClassification, BiMPMTokenizer]:
    """An untrained model with a head for the labels of `data`, and a tokenizer for its words.

    Args:
        data: Anything that `load_pairs` takes or gives. Only the training split is looked at.
        vectors: A vector file, a spaCy model's folder or an encoder; by default all-MiniLM-L6-v2.
        model: The architecture.
        config: Values that override the preset's.
    """
    recipe = find_preset(preset)
    check_config(model, recipe, config)
    return build_model(training_split(load_pairs(data)), vectors, recipe, model, config)


def build_model(
    pairs: Dataset, vectors: str | Path | None, recipe: Preset, model: str, config: dict[str, Any]
) -> tuple[PairForSequenceClassification, BiMPMTokenizer]:
    vocabulary = build_vocabulary(
        texts_of(pairs), vectors or DEFAULT_VECTORS, recipe.max_word_size, recipe.learned_words, recipe.extras
    )
    fitted = {
        "vocab_size": FIRST_WORD + len(vocabulary.words),
        "word_size": vocabulary.vectors.shape[1],
        "word_scale": vocabulary.scale,
        "num_learned_words": vocabulary.num_learned,
        "sources": [f"vectors: {vocabulary.source}"],
    }
    values = head_config(pairs) | recipe.config_for(task_of(pairs)) | config | fitted
    built = ARCHITECTURES[model](make_config(model, recipe, values))
    built.backbone.words.set_words(FIRST_WORD, vocabulary.words, torch.from_numpy(vocabulary.vectors))
    return built, BiMPMTokenizer.from_words(vocabulary.words)


def make_config(model: str, recipe: Preset, values: dict[str, Any]) -> PairConfig:
    """The config of the architecture `model`: the preset's values that apply to it, then `values`."""
    config_class = ARCHITECTURES[model].config_class
    names = {field.name for field in fields(config_class)}
    return config_class(**{name: value for name, value in recipe.config.items() if name in names} | values)


def check_config(model: str, recipe: Preset, values: dict[str, Any]) -> None:
    if model not in ARCHITECTURES:
        raise InputError(f"There is no model {model!r}; choose {', '.join(ARCHITECTURES)}.")
    not_ours = {*DECIDED_BY_DATA, *(field.name for field in fields(PreTrainedConfig))}
    settable = [
        field.name for field in fields(make_config(model, recipe, values)) if field.name not in not_ours
    ]
    if others := values.keys() - settable:
        raise InputError(f"There is no value named {min(others)} to set; {model} has {', '.join(settable)}.")


def head_config(pairs: Dataset) -> dict[str, Any]:
    """The config values that the labels decide."""
    task = task_of(pairs)
    if task == "scores":
        scores = np.array(column(pairs, "label"))
        return head_values(task, ["score"]) | {
            "score_mean": float(scores.mean()),
            "score_scale": float(scores.std()) or 1.0,
        }
    names = pairs.features["label"].names
    return head_values(task, names[1:] if task == "ranking" else names) | {
        "score_mean": 0.0,
        "score_scale": 1.0,
    }


def head_values(task: str, names: list[str]) -> dict[str, Any]:
    # Left to itself, CrossEncoder would put a sigmoid on any single output.
    activation = "activation.Sigmoid" if task == "ranking" else "linear.Identity"
    return {
        "id2label": dict(enumerate(names)),
        "label2id": {name: index for index, name in enumerate(names)},
        "problem_type": PROBLEM_TYPES[task],
        "sentence_transformers": {"activation_fn": f"torch.nn.modules.{activation}"},
    }


def texts_of(pairs: Dataset) -> Iterator[str]:
    yield from column(pairs, "text")
    yield from column(pairs, "text_pair")
