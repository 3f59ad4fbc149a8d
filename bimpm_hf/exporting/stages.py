"""The model in stages from named tensors to named tensors. Each becomes a graph; `OnnxEngine` runs them."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..models.encoder import Encoder, Pieces
from ..models.modeling_pair import PairForSequenceClassification, Side
from ..models.parsing import join_sentences
from ..models.ragged import Ragged, Spans, take
from ..models.recurrent import LSTM
from ..models.words import WordLayer, Words
from .layers import Column, Int8Linear, Int8LSTM, OnnxRecurrent, TabledWords

Named = dict[str, Tensor]


class Stages(nn.Module):
    """A copy of a word model. `starts` and `lengths` say where the sentences lie that a stage is to read."""

    @torch.no_grad()
    def __init__(self, model: PairForSequenceClassification, int8: bool, sample: Tensor) -> None:
        super().__init__()
        limits = input_limits(model, sample) if int8 else {}
        stand_ins: dict[int, Any] = {}  # `deepcopy` takes what its memo holds for an object as its copy
        for layer in model.modules():
            if isinstance(layer, LSTM):
                is_int8 = layer in limits and layer.cell is nn.LSTM
                stand_ins[id(layer)] = Int8LSTM(layer, limits[layer]) if is_int8 else OnnxRecurrent(layer)
            elif isinstance(layer, WordLayer):
                stand_ins[id(layer)] = TabledWords(layer, int8)
            elif isinstance(layer, Encoder):
                table = layer.transformer.get_input_embeddings()
                stand_ins[id(table)] = Column(table.weight.data, int8)
                linear = (each for each in layer.modules() if type(each) is nn.Linear)
                stand_ins |= {id(each): Int8Linear(each) for each in linear if int8}
        model = deepcopy(model, stand_ins).eval()
        self.backbone, self.head = model.backbone, model.head

    def join(self, given: Named) -> Named:
        """Padding and the two sentences can be told from the ids alone."""
        return {"run": join_sentences(given["input_ids"], None, None)}

    def words(self, given: Named) -> Named:
        words = self.backbone.words(given["run"])
        spans = {"starts": words.spans.starts, "lengths": words.spans.lengths}
        return spans | {"rows": words.rows} | words.entries

    def known_words(self, given: Named) -> Named:
        return self.backbone.words.known(given["ids"])

    def context(self, given: Named) -> Named:
        """What it gives has a row for each word of the sentences that it read."""
        words = Ragged(given["vector"], given["rows"], spans_of(given))
        if isinstance(self.backbone.context, nn.Identity):
            return {"context": words.padded(words.spans)[words.spans.mask]}
        return {"context": self.backbone.context(words).words()}

    def comparing(self, given: Named) -> Named:
        """The first half of the sentences lie in the tensors named `first.*`, and the rest in `second.*`."""
        p, q = spans_of(given).halves()
        first, second = self.side(tensors_of(given, "first"), p), self.side(tensors_of(given, "second"), q)
        return {"logits": self.head(self.backbone.compare(first, second))}

    def side(self, given: Named, spans: Spans) -> Side:
        return Side(take(given["context"], spans.positions), spans, self.layer_1(given, spans))

    def layer_1(self, given: Named, spans: Spans) -> Any:
        entries = {name: values for name, values in given.items() if name not in ("rows", "context")}
        return Words(entries["vector"], given["rows"], spans, entries)


class EncoderStages(Stages):
    """The encoder reads sentences of similar length together, so it is in `context`."""

    def words(self, given: Named) -> Named:
        ids, spans = self.backbone.words.frame(given["run"])
        return {"starts": spans.starts, "lengths": spans.lengths, "ids": ids}

    def context(self, given: Named) -> Named:
        pieces = self.backbone.words.read(given["ids"], spans_of(given))
        return {
            "states": pieces.states,
            "norms": pieces.norms,
            "context": self.backbone.context(pieces).table,
        }

    def layer_1(self, given: Named, spans: Spans) -> Any:
        return Pieces(given["ids"], given["states"], given["norms"], spans)


def spans_of(given: Named) -> Spans:
    return Spans(given["starts"], given["lengths"])


def tensors_of(given: Named, side: str) -> Named:
    return {name.removeprefix(f"{side}."): given[name] for name in given if name.startswith(f"{side}.")}


def input_limits(model: PairForSequenceClassification, input_ids: Tensor) -> dict[nn.Module, Tensor]:
    """For each LSTM, how large each input gets in these pairs. States and cosines may always reach 1."""
    limits: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Ragged]) -> None:
        limits[layer] = inputs[0].table.abs().amax(0).maximum(limits.get(layer, torch.ones(1)))

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules() if isinstance(layer, LSTM)]
    model(input_ids)
    for hook in hooks:
        hook.remove()
    return limits
