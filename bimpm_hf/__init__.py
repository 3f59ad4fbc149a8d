"""BiMPM as a Hugging Face model. Importing this package registers it with the Auto classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import architectures  # noqa: F401
from .errors import InputError
from .models.configuration_bimpm import BiMPMConfig
from .models.modeling_bimpm import BiMPMForSequenceClassification, BiMPMModel
from .models.tokenization_bimpm import BiMPMTokenizer
from .runtime.checkpoints import STARTER
from .runtime.matcher import Matcher
from .vectors.loading import load_vectors

if TYPE_CHECKING:
    from .evaluation.metrics import compute_metrics
    from .pairs.datasets import load_pairs
    from .training.building import new_model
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
    "compute_metrics": ".evaluation.metrics",
    "load_pairs": ".pairs.datasets",
    "new_model": ".training.building",
    "train": ".training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name], __name__), name)
