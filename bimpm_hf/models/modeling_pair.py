"""What every architecture shares: the way from ids to logits, the head and the losses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import ModelOutput, can_return_tuple

from .configuration_pair import PairConfig
from .dropout import Dropout
from .parsing import join_sentences
from .pretrained import PairPreTrainedModel
from .ragged import Ragged, Spans, precise, similar_lengths, take

GROUP_WORDS = 4096  # bounds the memory of matching
GROUP_PADDING, SCORING_PADDING = 256, 512  # one more group costs as much as this many words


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

    words: Any  # from layer 1; it has `spans`
    states: Ragged  # from layer 2

    def side(self, spans: Spans) -> "Side":
        return Side(self.states.padded(spans), spans, self.words)


@dataclass
class Side:
    """The first or the second sentences of a batch of pairs, padded by repeating their last words."""

    states: Tensor  # (batch, longest, width)
    spans: Spans
    words: Any  # all that layer 1 gave, in which `spans` lie


class PairModel(PairPreTrainedModel):
    """A backbone. It has `words` and `context` layers for one sentence, and can `compare` two."""

    _auto_class = "AutoModel"
    words: Any
    context: nn.Module
    output_size: int

    def __init__(self, config: PairConfig) -> None:
        super().__init__(config)
        self.dropout = Dropout(config.dropout)

    def compare(self, p: Side, q: Side) -> Tensor:
        """(batch, output_size): a vector for each sentence, joined."""
        raise NotImplementedError

    def encode(self, ids: Tensor) -> Encoded:
        """Layers 1 and 2, for a run of ids in which `SEP` ends each sentence."""
        words = self.words(ids)
        return Encoded(words, self.drop(self.context(self.drop(words))))

    def drop(self, sentences: Ragged) -> Ragged:
        """Each occurrence of a word gets its own dropout."""
        return (
            Ragged.from_words(self.dropout(sentences.words()), sentences.spans)
            if self.training
            else sentences
        )

    def compare_all(
        self, first: Encoded, p: Spans, second: Encoded, q: Spans, run: Callable[..., Any] = map
    ) -> Tensor:
        """`compare` the sentences at `p` and `q`, in groups of similar length. `run` maps over those."""
        groups = similar_lengths([p, q], GROUP_WORDS, GROUP_PADDING if self.training else SCORING_PADDING)
        joined = torch.cat(
            [*run(lambda rows: self.compare(first.side(p[rows]), second.side(q[rows])), groups)]
        )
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
        return self.output(self.hidden(joined)) * self.config.score_scale + self.config.score_mean

    def hidden(self, joined: Tensor) -> Tensor:
        hidden = self.dense(self.dropout(joined)).tanh()
        if self.config.symmetric:
            swapped = torch.cat(joined.chunk(2, dim=1)[::-1], dim=1)
            hidden = (hidden + self.dense(self.dropout(swapped)).tanh()) / 2
        return self.dropout(hidden)


class PairForSequenceClassification(PairPreTrainedModel):
    _auto_class = "AutoModelForSequenceClassification"
    backbone_class: type[PairModel]
    head_class = Head

    def __init__(self, config: PairConfig) -> None:
        super().__init__(config)
        self.backbone = self.backbone_class(config)
        self.head = self.head_class(config, self.backbone.output_size)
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
        if labels is not None and self.config.problem_type is None:
            self.config.update(implied_problem(logits, labels))
        return SequenceClassifierOutput(
            loss=None if labels is None else label_loss(logits, labels, self.config.problem_type),
            logits=logits,
            hidden_states=outputs.hidden_states,
            attentions=outputs.attentions,
        )


def implied_problem(logits: Tensor, labels: Tensor) -> dict[str, Any]:
    """The config values that follow from the first labels, as for BERT. They decide how a model is served."""
    if logits.shape[1] == 1:  # left to itself, CrossEncoder would put a sigmoid on a single output
        activation = {"activation_fn": "torch.nn.modules.linear.Identity"}
        return {"problem_type": "regression", "sentence_transformers": activation}
    return {"problem_type": f"{'multi' if labels.is_floating_point() else 'single'}_label_classification"}


def label_loss(logits: Tensor, labels: Tensor, problem_type: str | None) -> Tensor:
    logits = precise(logits)
    if problem_type == "regression":
        return nn.functional.mse_loss(logits, labels.to(logits).view_as(logits))
    if problem_type == "multi_label_classification":
        return nn.functional.binary_cross_entropy_with_logits(logits, labels.to(logits).view_as(logits))
    return nn.functional.cross_entropy(
        logits, labels if labels.shape == logits.shape else labels.flatten().long()
    )
