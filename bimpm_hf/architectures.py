"""The architectures by name, and their place among the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from .models.modeling_abcnn import ABCNNForSequenceClassification
from .models.modeling_bimpm import BiMPMForSequenceClassification
from .models.modeling_esim import ESIMForSequenceClassification
from .models.modeling_pair import PairForSequenceClassification
from .models.modeling_siagru import SiaGRUForSequenceClassification
from .models.tokenization_bimpm import BiMPMTokenizer

ARCHITECTURES: dict[str, type[PairForSequenceClassification]] = {
    "bimpm": BiMPMForSequenceClassification,
    "esim": ESIMForSequenceClassification,
    "abcnn": ABCNNForSequenceClassification,
    "siagru": SiaGRUForSequenceClassification,
}


def register_architectures() -> None:
    for name, classifier in ARCHITECTURES.items():
        config = classifier.config_class
        AutoConfig.register(name, config)
        AutoModel.register(config, classifier.backbone_class)
        AutoModelForSequenceClassification.register(config, classifier)
        AutoTokenizer.register(config, BiMPMTokenizer)
