"""BiMPM as a Hugging Face model. Importing this package registers it with the Auto classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .architectures import register_architectures
from .data.vectors import load_vectors
from .errors import InputError
from .inference.matcher import Matcher
from .loading import STARTER
from .models.configuration_bimpm import BiMPMConfig
from .models.modeling_bimpm import BiMPMForSequenceClassification, BiMPMModel
from .models.tokenization_bimpm import BiMPMTokenizer

if TYPE_CHECKING:
    from .data.pairs import load_pairs
    from .training.building import new_model
    from .training.metrics import compute_metrics
    from .training.run import train

__all__ = [
    "STARTER",
    "BiMPMConfig",
    "BiMPMForSequenceClassification",
    "BiMPMModel",
    "BiMPMTokenizer",
    "InputError",
    "Matcher",
    "compute_metrics",
    "load_pairs",
    "load_vectors",
    "new_model",
    "train",
]

# These need `datasets` or `Trainer`, which take seconds to import.
_ON_FIRST_USE = {
    "compute_metrics": ".training.metrics",
    "load_pairs": ".data.pairs",
    "new_model": ".training.building",
    "train": ".training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name], __name__), name)


register_architectures()
