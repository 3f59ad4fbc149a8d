"""BiMPM as a Hugging Face model. Importing this package registers it with the Auto classes."""

import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from .errors import InputError

if TYPE_CHECKING:
    from .evaluation.metrics import compute_metrics
    from .evaluation.report import evaluate
    from .exporting import export
    from .models.configuration_bimpm import BiMPMConfig
    from .models.modeling_bimpm import BiMPMForSequenceClassification, BiMPMModel
    from .models.tokenization_bimpm import BiMPMTokenizer
    from .pairs.datasets import load_pairs
    from .runtime.matcher import Matcher
    from .search.index import Index
    from .search.mined_datasets import mine_pairs
    from .tables.records import record_text
    from .training.run import new_model, train
    from .vectors.loading import load_vectors

    STARTER: str

__version__ = "0.2.0"

# Each is imported on first use: torch and transformers take seconds, and an export needs neither.
_HOMES = {
    "BiMPMConfig": ".models.configuration_bimpm",
    "BiMPMForSequenceClassification": ".models.modeling_bimpm",
    "BiMPMModel": ".models.modeling_bimpm",
    "BiMPMTokenizer": ".models.tokenization_bimpm",
    "Index": ".search.index",
    "Matcher": ".runtime.matcher",
    "compute_metrics": ".evaluation.metrics",
    "evaluate": ".evaluation.report",
    "export": ".exporting",
    "load_pairs": ".pairs.datasets",
    "load_vectors": ".vectors.loading",
    "mine_pairs": ".search.mined_datasets",
    "new_model": ".training.run",
    "record_text": ".tables.records",
    "train": ".training.run",
}
__all__ = ["STARTER", "InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "STARTER":
        return import_module(".starter", __name__).whole_folder()
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def _register(_: object) -> None:
    # If it was one of our model files that imported transformers, as in unpickling, that file is still
    # half run and cannot be imported. Its own hook then tries again.
    if sys.modules.get("transformers"):
        with suppress(ImportError):
            import_module(".architectures", __name__)


for _file in pkgutil.iter_modules([str(Path(__file__).with_name("models"))]):
    register_post_import_hook(_register, f"{__name__}.models.{_file.name}")
register_post_import_hook(_register, "transformers")
