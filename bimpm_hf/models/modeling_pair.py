"""What every architecture shares: loading, the word layer, the head and the losses."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import ModelOutput, can_return_tuple

from .configuration_pair import PairConfig
from .dropout import Dropout
from .ragged import Ragged, Spans, precise, similar_lengths, take
from .words import WORD_NORM, WordLayer, join_sentences

GROUP_WORDS = 4096  # bounds the memory of matching
GROUP_PADDING = 256  # one more group costs as much as this many words


@dataclass
class PairModelOutput(ModelOutput):
    """
    Args:
        pooler_output: (batch, size), the two sentences' vectors, joined.
        hidden_states: For each sentence (batch, words, width), its words in context; zero at padding.
        attentions: One (batch, first's words, second's words), the cosines of those states.
    """

    pooler_output: Tensor | None = None
    hidden_states: tuple[Tensor, Tensor] | None = None
    attentions: tuple[Tensor] | None = None


@dataclass
class Encoded:
    """All that is known of sentences before they are paired."""

    words: Ragged
    states: Ragged

    def side(self, spans: Spans) -> "Side":
        return Side(self.states.padded(spans), spans, self.words)


@dataclass
class Side:
    """The first or the second sentences of a batch of pairs, padded by repeating their last words."""

    states: Tensor  # (batch, longest, width)
    spans: Spans
    words: Ragged


class PairPreTrainedModel(PreTrainedModel):
    config: PairConfig
    config_class: Any
    base_model: Any
    _auto_class: Any
    base_model_prefix = "backbone"
    accepts_loss_kwargs = False  # or Trainer would not average over accumulated batches
    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.RNNBase):
            for name, weight in module.named_parameters():
                if name.startswith("weight"):
                    init.xavier_uniform_(weight)
                else:
                    init.zeros_(weight)
        elif isinstance(module, nn.ParameterDict):
            for weight in module.values():
                init.normal_(weight, std=(2 / weight.shape[-1]) ** 0.5)
        elif isinstance(module, nn.Embedding):
            is_offsets = module.padding_idx is not None
            init.normal_(
                module.weight, std=0 if is_offsets else min(WORD_NORM / module.embedding_dim**0.5, 0.5)
            )
        elif isinstance(module, WordLayer) and self.config.char_hidden_size:
            init.zeros_(module.spellings)

    def post_init(self) -> None:
        super().post_init()
        self.freeze_vectors()

    def freeze_vectors(self) -> None:
        self.get_input_embeddings().requires_grad_(not self.config.freeze_word_vectors)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.words.vectors

    def set_input_embeddings(self, value: Any) -> None:
        words = self.base_model.words
        added, words.vectors = value.num_embeddings - self.config.vocab_size, value
        self.config.vocab_size += added
        words.grow(added)
        self.freeze_vectors()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but with vectors still frozen, and never in part."""
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs["use_safetensors"] = True
        kwargs["output_loading_info"] = True
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model, report = loaded
        had_head = model.config.saved_with_head
        if missing := sorted(
            key for key in report["missing_keys"] if had_head or not key.startswith("head.")
        ):
            raise ValueError(
                f"The checkpoint {pretrained_model_name_or_path} lacks {len(missing)} weights that its "
                f"config needs, such as {missing[0]}; copy or download it again."
            )
        model.freeze_vectors()
        return (model, report) if wants_report else model

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """Saves the code too, so that every Auto class loads the folder without this package."""
        config_class = type(self.config)
        family, module = config_class.__name__.removesuffix("Config"), f"modeling_{self.config.model_type}"
        self.config.auto_map = {
            "AutoConfig": f"{config_class.__module__.rpartition('.')[2]}.{family}Config",
            "AutoModel": f"{module}.{family}Model",
            "AutoModelForSequenceClassification": f"{module}.{family}ForSequenceClassification",
        }
        super().save_pretrained(*args, **kwargs)


class PairModel(PairPreTrainedModel):
    """A backbone. An architecture has a `context` layer for one sentence, and can `compare` two."""

    _auto_class = "AutoModel"
    context: nn.Module
    output_size: int

    def __init__(self, config: PairConfig) -> None:
        super().__init__(config)
        self.words = WordLayer(config)
        self.dropout = Dropout(config.dropout)

    def compare(self, p: Side, q: Side) -> Tensor:
        """(batch, output_size): a vector for each sentence, joined."""
        raise NotImplementedError

    def encode(self, ids: Tensor) -> Encoded:
        """Encode a run of ids in which `SEP` ends each sentence."""
        words = self.words(ids)
        return Encoded(words, self.drop(self.context(self.drop(words))))

    def drop(self, sentences: Ragged) -> Ragged:
        """Each occurrence of a word gets its own dropout."""
        return (
            Ragged.from_words(self.dropout(sentences.words()), sentences.spans)
            if self.training
            else sentences
        )

    def compare_all(self, first: Encoded, p: Spans, second: Encoded, q: Spans) -> Tensor:
        """`compare` the sentences at `p` and `q`, in groups of similar length."""
        if torch.compiler.is_exporting():
            return self.compare(first.side(p), second.side(q))
        groups = similar_lengths([p, q], GROUP_WORDS, GROUP_PADDING)
        joined = torch.cat([self.compare(first.side(p[rows]), second.side(q[rows])) for rows in groups])
        return take(joined, torch.cat(groups).argsort())

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> PairModelOutput:
        encoded = self.encode(join_sentences(input_ids, attention_mask, token_type_ids))
        p, q = encoded.words.spans.halves()
        details: dict[str, Any] = {}
        if (
            output_attentions
            or output_hidden_states
            or self.config.output_attentions
            or self.config.output_hidden_states
        ):
            states = tuple(encoded.states.padded(spans) * spans.mask[..., None] for spans in (p, q))
            first, second = (nn.functional.normalize(side.float(), dim=2) for side in states)
            details = {"hidden_states": states, "attentions": (first @ second.mT,)}
        return PairModelOutput(pooler_output=self.compare_all(encoded, p, encoded, q), **details)


def contrast(first: Tensor, second: Tensor) -> Tensor:
    """Join two sentence vectors that have not met, each with what a small head could not work out."""
    shared = [(first - second).abs(), first * second]
    return torch.cat([first, *shared, second, *shared], dim=1)


class Head(nn.Module):
    """Layer 5: two layers from the joined sentence vectors to logits."""

    def __init__(self, config: PairConfig, input_size: int) -> None:
        super().__init__()
        self.config = config
        self.dropout = Dropout(config.dropout)
        self.dense = nn.Linear(input_size, config.classifier_hidden_size)
        self.output = nn.Linear(config.classifier_hidden_size, len(config.output_names))

    def forward(self, joined: Tensor) -> Tensor:
        hidden = self.dense(self.dropout(joined)).tanh()
        if self.config.symmetric:
            swapped = torch.cat(joined.chunk(2, dim=1)[::-1], dim=1)
            hidden = (hidden + self.dense(self.dropout(swapped)).tanh()) / 2
        return self.output(self.dropout(hidden)) * self.config.score_scale + self.config.score_mean


class PairForSequenceClassification(PairPreTrainedModel):
    _auto_class = "AutoModelForSequenceClassification"
    backbone_class: type[PairModel]

    def __init__(self, config: PairConfig) -> None:
        super().__init__(config)
        self.backbone = self.backbone_class(config)
        self.head = Head(config, self.backbone.output_size)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        group: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> SequenceClassifierOutput:
        """`group` is unused: naming it lets `Trainer` carry question ids to the metrics."""
        outputs = self.backbone(
            input_ids,
            attention_mask,
            token_type_ids,
            output_hidden_states,
            output_attentions,
            return_dict=True,
        )
        logits = self.head(outputs.pooler_output)
        return SequenceClassifierOutput(
            loss=None if labels is None else label_loss(logits, labels, self.config.problem_type),
            logits=logits,
            hidden_states=outputs.hidden_states,
            attentions=outputs.attentions,
        )


def label_loss(logits: Tensor, labels: Tensor, problem_type: str | None) -> Tensor:
    """With no `problem_type`, it follows from the outputs and the labels as it does for BERT."""
    logits = precise(logits)
    if problem_type == "regression" or (
        problem_type != "multi_label_classification" and logits.shape[1] == 1
    ):
        return nn.functional.mse_loss(logits, labels.to(logits).view_as(logits))
    if problem_type == "multi_label_classification" or (problem_type is None and labels.is_floating_point()):
        return nn.functional.binary_cross_entropy_with_logits(logits, labels.to(logits).view_as(logits))
    return nn.functional.cross_entropy(
        logits, labels if labels.shape == logits.shape else labels.flatten().long()
    )
