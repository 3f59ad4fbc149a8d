"""Finding a saved model, in a folder or on the Hub, and reading the parts that need no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tokenizers import Tokenizer

from ..errors import InputError
from ..files import digest, is_hub_id
from ..hub import asking_hub
from ..models.compatibility import check_format, check_tokenizer
from ..quiet import quiet_hub
from ..starter import BUNDLED

ONNX_FILE = "model.onnx"
CARD_FILE = "README.md"
RUN_FILE = "checkpoints/run.json"  # marks the folder of an unfinished run
# What decides a model's scores. There is no code among these, and no pickle.
MODEL_FILES = [
    *("*config*.json", "modules.json", "model*.safetensors", "model*.index.json", "model*.onnx"),
    *("tokenizer.json", "*tokens*.json", "vocab.txt", "vocab.json", "merges.txt", "*.model", "*.jinja"),
]


def find_folder(source: str | Path, revision: str | None = None, patterns: list[str] | None = None) -> Path:
    """The local folder of anyone's model, fetched from the Hub if need be: whole, or only `patterns`."""
    folder = Path(source).expanduser()
    if source == "starter" and not (folder / "config.json").is_file():
        folder = BUNDLED
    if folder.is_dir():
        if revision is not None:
            raise InputError(f"`revision=` pins a model on the Hub, but {source} is local; leave it out.")
        return folder
    if not (is_hub_id(source) and "/" in str(source)):
        raise InputError(
            f"There is no model folder {source}; give a folder, a Hub id (owner/name) or the word starter."
        )
    from huggingface_hub import snapshot_download

    with asking_hub(f"There is no model folder {source}, and the Hub gave no such model"), quiet_hub():
        patterns = patterns or [*MODEL_FILES, CARD_FILE]
        return Path(snapshot_download(str(source), revision=revision, allow_patterns=patterns))


def find_model(source: str | Path, revision: str | None = None) -> Path:
    """The local folder of a whole model of ours."""
    folder = find_folder(source, revision)
    if not (folder / "config.json").is_file():
        fix = "finish it with `resume=True`" if (folder / RUN_FILE).is_file() else "name a model's folder"
        raise InputError(f"{source} has no config.json, so it is no whole model; {fix}.")
    if not is_ours(folder):
        raise InputError(f"Expected a model made with bimpm-hf, but {source} is another kind; train one.")
    return folder


def is_ours(folder: Path) -> bool:
    return (folder / "config.json").is_file() and hasattr(read_config(folder), "format_version")


def is_export(folder: Path) -> bool:
    return (folder / ONNX_FILE).is_file() and not (folder / "model.safetensors").is_file()


def has_encoder(config: object) -> bool:
    """For a config, or for what `read_config` gives."""
    return hasattr(config, "encoder_config")


def model_files(folder: Path) -> list[Path]:
    """Those in `folder` itself, and in the numbered folders of sentence-transformers' modules."""
    return [path for place in ("", "*[0-9]_*/") for name in MODEL_FILES for path in folder.glob(place + name)]


def model_digest(folder: Path) -> str:
    """Tells a model from another that has taken its place."""
    return digest(model_files(folder))


def require_unchanged(folder: Path, known_digest: str) -> None:
    if model_digest(folder) != known_digest:
        raise InputError(f"The model in {folder} has changed since it was opened; open it again.")


@contextmanager
def undamaged(path: Path) -> Iterator[Path]:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; save or download the whole model again.")
    try:
        yield path
    except InputError, PermissionError:
        raise
    except Exception as error:  # tokenizers and onnxruntime raise nothing narrower
        raise InputError(f"{path} is cut off or damaged; copy or download it again.") from error


def read_config(folder: Path) -> SimpleNamespace:
    """The values of config.json as attributes, with those that transformers leaves out."""
    defaults = {"id2label": {0: "LABEL_0", 1: "LABEL_1"}, "problem_type": None, "architectures": None}
    with undamaged(folder / "config.json") as path:
        config = SimpleNamespace(**defaults | json.loads(path.read_bytes()))
        config.id2label = {int(index): name for index, name in config.id2label.items()}
    return config


def read_tokenizer(folder: Path) -> Tokenizer:
    """Refuses that of other weights, and a format that is too new."""
    with undamaged(folder / "tokenizer.json") as path:
        tokenizer = Tokenizer.from_file(str(path))
    config = read_config(folder)
    try:
        check_format(config.format_version)
        check_tokenizer(vars(config), tokenizer, folder)
    except ValueError as error:
        raise InputError(str(error)) from None
    return tokenizer
