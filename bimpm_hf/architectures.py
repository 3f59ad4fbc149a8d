"""The architectures by name, and their place among the Auto classes, which importing this gives them."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from .models.modeling_abcnn import ABCNNForSequenceClassification
from .models.modeling_bimpm import BiMPMForSequenceClassification
from .models.modeling_bimpm_encoder import BiMPMEncoderForSequenceClassification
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
# `model=` chooses among those; `encoder=` gives one more.
MODEL_TYPES = ARCHITECTURES | {"bimpm_encoder": BiMPMEncoderForSequenceClassification}

for name, classifier in MODEL_TYPES.items():
    AutoConfig.register(name, classifier.config_class)
    AutoModel.register(classifier.config_class, classifier.backbone_class)
    AutoModelForSequenceClassification.register(classifier.config_class, classifier)
    AutoTokenizer.register(classifier.config_class, BiMPMTokenizer)
