"""A new model on a pretrained encoder."""

from pathlib import Path
from typing import Any

from ...models.compatibility import base_vocabulary, fingerprint
from ...models.configuration_bimpm import STRATEGIES
from ...models.configuration_bimpm_encoder import BiMPMEncoderConfig
from ...models.modeling_bimpm_encoder import BiMPMEncoderForSequenceClassification
from ...models.tokenization_bimpm import BiMPMTokenizer
from ...pairs.pairs import Pairs
from ..building import check_settable, head_config, valid_config
from ..presets import Preset
from ..splits import Splits
from .opening import open_encoder
from .pieces import pair_tokenizer

SETTABLE = (
    "freeze_encoder",
    "state_dropout",
    "pooling",
    "max_sentence_length",
    "hidden_size",
    "num_perspectives",
    *(f"{name}_matching" for name in STRATEGIES),
    "max_attentive_mode",
    "match_first",
    "match_second",
    "aggregation_size",
    "aggregation",
    "word_features",
    "aggregate_context",
    "contrast_size",
    "classifier_hidden_size",
    "dropout",
    "symmetric",
)


class NewEncoderModel:
    """A run's start from a pretrained encoder. A wrong name or value fails at once."""

    fields = None  # of records; the data decides them

    def __init__(self, source: str | Path, preset: Preset, values: dict[str, Any]) -> None:
        check_settable(values, SETTABLE, "a model on an encoder")
        self.preset, self.values = preset.on_encoder(), values
        self.encoder = open_encoder(source)
        self.identity = self.encoder.digest
        self.config({})

    def in_own_terms(self, splits: Splits) -> Splits:
        return splits

    def build(self, pairs: Pairs) -> tuple[BiMPMEncoderForSequenceClassification, BiMPMTokenizer, bool]:
        """The model, its tokenizer, and whether it can do the task already."""
        assert pairs.task
        ranks = pairs.task.kind == "ranking"
        prompts = self.encoder.prompts(ranks and not self.values.get("symmetric"))
        tokenizer = pair_tokenizer(self.encoder.tokenizer, prompts)
        fitted = {
            # In ranking, few questions meet many answers, and the aggregator would learn their topics.
            "aggregate_context": not ranks,
            "vocab_size": len(tokenizer),
            "vocabulary_fingerprint": fingerprint(base_vocabulary(tokenizer.backend_tokenizer)),
            "record_fields": pairs.fields,
            "sources": [f"encoder: {self.encoder.name}"],
        }
        model = BiMPMEncoderForSequenceClassification(self.config(head_config(pairs) | fitted))
        weights = self.encoder.transformer.state_dict()
        model.backbone.words.encoder.transformer.load_state_dict(weights, assign=True)
        return model, tokenizer, False

    def config(self, fitted: dict[str, Any]) -> BiMPMEncoderConfig:
        applying = {name: value for name, value in self.preset.config.items() if name in SETTABLE}
        with valid_config():
            return BiMPMEncoderConfig(**applying | self.encoder.config_values | fitted | self.values)
