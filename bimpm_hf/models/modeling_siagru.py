"""SiaGRU: a Siamese GRU. The sentences meet only after each has become one vector."""

from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .configuration_pair import PairConfig
from .modeling_pair import PairForSequenceClassification, PairModel, Side, contrast
from .recurrent import LSTM
from .words import WordLayer


@strict
class SiaGRUConfig(PairConfig):
    """The GRU has `hidden_size` units a direction."""

    model_type = "siagru"


class GRU(LSTM):
    cell = nn.GRU


class SiaGRUModel(PairModel):
    config: SiaGRUConfig

    def __init__(self, config: SiaGRUConfig) -> None:
        super().__init__(config)
        self.words = WordLayer(config)
        self.context = GRU(self.words.output_size, config.hidden_size)
        self.output_size = 12 * config.hidden_size
        self.post_init()

    def compare(self, p: Side, q: Side) -> Tensor:
        return contrast(p.states.amax(1), q.states.amax(1))


class SiaGRUForSequenceClassification(PairForSequenceClassification):
    config: SiaGRUConfig
    backbone_class = SiaGRUModel
