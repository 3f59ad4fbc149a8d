"""Starting from a trained model: its head if the labels fit, and room for the new words."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError
from ..hub import public_sources
from ..label_names import match_labels
from ..models.hashed_words import HashedWords
from ..models.modeling_pair import PairForSequenceClassification
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..pairs.pairs import Pairs
from ..runtime.checkpoints import find_model, has_encoder, model_digest, read_config, read_tokenizer
from ..runtime.sentences import Tally, read_sentences, sides_differ
from ..runtime.torch_engine import load_model
from ..starter import is_starter
from ..task import Task
from .building import head_config, valid_config
from .presets import Preset
from .splits import Splits
from .teachers import public_name

logger = logging.getLogger(__name__)

CHANGEABLE = ("dropout", "max_sentence_length", "symmetric")
OF_WORDS, OF_ENCODERS = (
    ("freeze_word_vectors", "word_noise", "typo_rate"),
    ("freeze_encoder", "state_dropout"),
)


class TrainedModel:
    """A run's start from a saved model. What would fail later fails at once."""

    def __init__(
        self, source: str | Path, revision: str | None, preset: Preset, values: dict[str, Any]
    ) -> None:
        self.folder, self.values = find_model(source, revision), values
        self.on_encoder = has_encoder(read_config(self.folder))
        changeable = (*CHANGEABLE, *(OF_ENCODERS if self.on_encoder else OF_WORDS))
        if fixed := values.keys() - changeable:
            raise InputError(
                f"A trained model's {min(fixed)} cannot change; with `from_model=`, set only "
                f"{', '.join(changeable)}."
            )
        self.preset = preset.on_encoder() if self.on_encoder else preset
        self.name, self.identity = public_name(source, self.folder), model_digest(self.folder)
        read_tokenizer(self.folder)
        self.model = load_model(self.folder)
        self.task = Task.of_model(self.model.config)
        self.fields = self.model.config.record_fields

    def in_own_terms(self, splits: Splits) -> Splits:
        """The starter's labels stand in for any yes and no, so data keeps its names. So do mined pairs."""
        if is_starter(self.folder) or splits.searches or self.outputs_for(splits.train.task) is None:
            return splits
        train, validation = (pairs.relabelled(self.task.names) for pairs in (splits.train, splits.validation))
        return replace(splits, train=train, validation=validation)

    def outputs_for(self, task: Task | None) -> list[int] | None:
        """The model's output for each class of `task`, if it has them all."""
        if not (task and task.kind == self.task.kind == "classes"):
            return None
        try:
            return match_labels(task.names, self.task.names)
        except InputError:
            return None

    def build(self, pairs: Pairs) -> tuple[PairForSequenceClassification, BiMPMTokenizer, bool]:
        """The model, its tokenizer, and whether it can do the task already."""
        assert pairs.task
        model, tokenizer = self.model, BiMPMTokenizer.from_pretrained(self.folder)
        config, head = model.config, head_config(pairs) | {"record_fields": pairs.fields or self.fields}
        if knows_task := self.fit_head(pairs.task):
            head |= {"score_mean": config.score_mean, "score_scale": config.score_scale}
        other_task = not knows_task or (is_starter(self.folder) and pairs.task != self.task)
        if other_task and config.symmetric and "symmetric" not in self.values:
            logger.info(
                "The order of a pair may matter for these labels; if it does not, add `symmetric=True`."
            )
            head["symmetric"] = False
        sources = [*public_sources(config.sources), f"weights: {self.name}"]
        with valid_config():
            config.update(head | self.preset.config_for(pairs.task) | self.values | {"sources": sources})
            config.validate()
        for module in (model.backbone.dropout, model.head.dropout) if self.on_encoder else model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = config.dropout
        model.freeze_vectors()
        knows_task = knows_task and config.saved_with_head
        if self.on_encoder:
            if config.symmetric and sides_differ(tokenizer.backend_tokenizer):
                raise InputError(
                    "This model gives queries a prompt of their own; leave out `symmetric=True`."
                )
            return model, tokenizer, knows_task

        tally = Tally.of(config)
        read_sentences(tokenizer.backend_tokenizer, pairs.texts[:2000] + pairs.text_pairs[:2000], tally)
        tally.warn_of_unknown_words()
        if not config.num_hashed_words and (rows := self.preset.config.get("num_hashed_words")):
            # Its new words become learnable. Until they are trained, no score changes.
            config.num_hashed_words, model.backbone.words.hashed = rows, HashedWords(rows, config.word_size)
        return model, tokenizer, knows_task

    def fit_head(self, task: Task) -> bool:
        """Give the model the outputs of `task`, in order. Returns whether they are its old ones."""
        layer, order = self.model.head.output, self.outputs_for(task)
        if layer.out_features == 1 and (task.kind == self.task.kind or not self.model.config.problem_type):
            order = [0]
        if order is None or not len(order) == len(task.outputs) == layer.out_features:
            logger.info("The labels differ from the model's, so it gets a new head.")
            self.model.head.output = torch.nn.Linear(layer.in_features, len(task.outputs))
            return False
        layer.load_state_dict({name: weights[order] for name, weights in layer.state_dict().items()})
        return True
