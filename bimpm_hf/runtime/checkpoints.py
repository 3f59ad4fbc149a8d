"""Finding a saved model, in a folder or on the Hub, and opening it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from tokenizers import Tokenizer

from ..architectures import ARCHITECTURES
from ..errors import InputError
from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import PairForSequenceClassification

STARTER = str(Path(__file__).parent / "starter")
ONNX_FILE = "model.onnx"
CARD_FILE = "README.md"
RUN_FILE = "checkpoints/run.json"  # marks the folder of an unfinished run


def find_model(source: str | Path) -> Path:
    """The local folder of a model, fetched from the Hub if need be."""
    folder = Path(source).expanduser()
    if folder.is_dir() and (source != "starter" or (folder / "config.json").is_file()):
        if not (folder / "config.json").is_file():
            fix = "finish it with --resume" if (folder / RUN_FILE).is_file() else "name a model's folder"
            raise InputError(f"{source} has no config.json, so it is no whole model; {fix}.")
        return folder
    if source == "starter":
        return Path(STARTER)
    missing = f"There is no model folder {source}"
    if isinstance(source, Path) or "/" not in source or folder.parent.is_dir():
        raise InputError(f"{missing}; give a folder, a Hub id (owner/name) or the word starter.")
    try:
        return Path(
            snapshot_download(source, allow_patterns=["*.json", "*.safetensors", ONNX_FILE, CARD_FILE])
        )
    except (OSError, HFValidationError) as error:
        raise InputError(
            f"{missing}, and the Hub gave none ({type(error).__name__}); check the name."
        ) from error


def is_starter(folder: Path) -> bool:
    return folder.resolve() == Path(STARTER).resolve()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; save or download the whole model again.")
    try:
        yield
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"{path} is cut off or damaged; copy or download it again.") from error


def load_config(folder: Path) -> PairConfig:
    with reading(folder / "config.json"):
        model_type = json.loads((folder / "config.json").read_bytes()).get("model_type")
    if model_type not in ARCHITECTURES:
        raise InputError(
            f"Expected a model of type {' or '.join(ARCHITECTURES)}, but {folder} holds {model_type}."
        )
    return ARCHITECTURES[model_type].config_class.from_pretrained(folder)


def load_backend_tokenizer(folder: Path) -> Tokenizer:
    with reading(folder / "tokenizer.json"):
        return Tokenizer.from_file(str(folder / "tokenizer.json"))


def is_export(folder: Path) -> bool:
    return (folder / ONNX_FILE).is_file() and not (folder / "model.safetensors").is_file()


def load_model(folder: Path) -> PairForSequenceClassification:
    config = load_config(folder)
    if is_export(folder):
        raise InputError(
            f"{folder} is an export, which can only predict; give the model that it was made from."
        )
    try:
        return ARCHITECTURES[config.model_type].from_pretrained(folder, config=config)
    except SafetensorError as error:
        raise InputError(
            f"The weights in {folder} are cut off or damaged; copy or download them again."
        ) from error
    except RuntimeError as error:
        raise InputError(
            f"The weights in {folder} do not fit its config.json; undo any edit to sizes or labels."
        ) from error


def pick_device(name: str | None) -> torch.device:
    """As `Trainer` picks: an accelerator if there is one, else the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    available = ["cpu", *([accelerator.type] if accelerator else [])]
    if name is not None and re.sub(r":\d+$", "", str(name)) not in available:
        raise InputError(f"The device {name} is not available; choose {' or '.join(available)}.")
    return torch.device(name or available[-1])


def public_name(source: str | Path) -> str:
    """What a model card may say of a model: its Hub id, or only its folder's name."""
    return Path(source).expanduser().resolve().name if Path(source).expanduser().exists() else str(source)
