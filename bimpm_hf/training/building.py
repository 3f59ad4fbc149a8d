"""A new model and tokenizer that fit a data set."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from transformers import PreTrainedConfig

from ..architectures import ARCHITECTURES
from ..errors import InputError
from ..files import is_hub_id
from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import PairForSequenceClassification
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..models.vocabulary import FIRST_WORD
from ..pairs.pairs import Pairs
from ..vectors.loading import DEFAULT_VECTORS, open_vectors
from .presets import SMALL_DATA, Preset
from .splits import Splits
from .vocabulary import build_vocabulary, count_words

logger = logging.getLogger(__name__)

DECIDED_BY_DATA = (
    "vocab_size",
    "word_size",
    "word_scale",
    "num_learned_words",
    "unknown_word_share",
    "score_mean",
    "score_scale",
    "sources",
    "record_fields",
    "search_threshold",
    "group_threshold",
    "pad_token_id",
    "format_version",
    "vocabulary_fingerprint",
)
ENGLISH = {"the", "is", "are", "of", "to", "and", "what", "how", "with", "that"}


class NewModel:
    """A run's start from scratch. A wrong name or value fails at once."""

    fields = None  # of records; the data decides them

    def __init__(self, vectors: str | Path | None, name: str, preset: Preset, values: dict[str, Any]) -> None:
        if name not in ARCHITECTURES:
            raise InputError(f"There is no model {name!r}; choose {', '.join(ARCHITECTURES)}.")
        self.model_class, self.preset, self.values = ARCHITECTURES[name], preset, values
        not_ours = {*DECIDED_BY_DATA, *(field.name for field in fields(PreTrainedConfig))}
        settable = [field.name for field in fields(self.config(values)) if field.name not in not_ours]
        check_settable(values, settable, name)
        # The default may need a download, which can wait until the data has been read.
        self.vectors = open_vectors(vectors) if vectors else None
        source = str(vectors or DEFAULT_VECTORS)
        self.identity = [name, source if is_hub_id(source) else str(Path(source).expanduser().resolve())]

    def in_own_terms(self, splits: Splits) -> Splits:
        return splits

    def build(self, pairs: Pairs) -> tuple[PairForSequenceClassification, BiMPMTokenizer, bool]:
        """The model, its tokenizer, and whether it can do the task already."""
        assert pairs.task
        suggest_pretrained(pairs)
        preset, texts = self.preset, pairs.texts + pairs.text_pairs
        whole_codes = self.config(self.values).spelling_size > 0
        vocabulary = build_vocabulary(texts, self.vectors, preset.max_word_size, whole_codes)
        fitted = {
            "vocab_size": FIRST_WORD + len(vocabulary.words),
            "word_size": vocabulary.vectors.shape[1],
            "word_scale": vocabulary.scale,
            "record_fields": pairs.fields,
            "sources": [f"vectors: {vocabulary.source}"],
        }
        values = head_config(pairs) | preset.config_for(pairs.task) | self.values | fitted
        model = self.model_class(self.config(values))
        model.backbone.words.set_vocabulary(vocabulary.words, torch.from_numpy(vocabulary.vectors))
        tokenizer = BiMPMTokenizer.from_words(vocabulary.words, whole_codes=whole_codes)
        count_words(model.backbone.words, tokenizer, texts)
        return model, tokenizer, False

    def config(self, values: dict[str, Any]) -> PairConfig:
        """The preset's values that apply to this architecture, then `values`."""
        config_class = self.model_class.config_class
        names = {field.name for field in fields(config_class)}
        applying = {name: value for name, value in self.preset.config.items() if name in names}
        with valid_config():
            return config_class(**applying | values)


def check_settable(values: dict[str, Any], settable: Sequence[str], model: str) -> None:
    if others := values.keys() - settable:
        raise InputError(f"There is no value named {min(others)} to set; {model} has {', '.join(settable)}.")


@contextmanager
def valid_config() -> Iterator[None]:
    try:
        yield
    except StrictDataclassError as error:
        raise InputError(str(error.__cause__)) from error


def head_config(pairs: Pairs) -> dict[str, Any]:
    """The config values that the labels decide."""
    assert pairs.task and pairs.labels is not None
    mean, scale = (pairs.labels.mean(), pairs.labels.std() or 1) if pairs.task.kind == "scores" else (0, 1)
    unfitted = {"search_threshold": None, "group_threshold": None}  # a trained model's would go stale
    return pairs.task.head_config() | unfitted | {"score_mean": float(mean), "score_scale": float(scale)}


def suggest_pretrained(pairs: Pairs) -> None:
    sample = " ".join(pairs.texts[:200] + pairs.text_pairs[:200]).lower().split()
    if len(pairs) >= SMALL_DATA:
        return
    if sum(word in ENGLISH for word in sample) > len(sample) / 25:
        logger.info(
            "For a small English set, `encoder='%s'` is usually more accurate, though slower. "
            "`from_model='starter'` helps too, at no cost in speed; see its card's terms.",
            DEFAULT_VECTORS,
        )
    else:
        logger.info(
            "For a small set, `encoder=` with a model of its language may be more accurate, if slower."
        )
