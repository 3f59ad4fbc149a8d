"""Models that are not ours, opened through sentence-transformers."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..quiet import quiet_libraries
from .checkpoints import read_config, undamaged

CROSS_ENCODERS = ("ForSequenceClassification", "ForCausalLM")


def kind_of(folder: Path, name: str | Path) -> str:
    """The class of sentence-transformers that reads this folder as it was meant."""
    if (folder / "modules.json").is_file():
        if not (path := folder / "config_sentence_transformers.json").is_file():
            return "SentenceTransformer"
        with undamaged(path):
            return json.loads(path.read_bytes()).get("model_type", "SentenceTransformer")
    if not (folder / "config.json").is_file():
        raise InputError(f"{name} has no config.json, so it is no whole model; name a model's folder.")
    architectures = read_config(folder).architectures or []
    is_cross_encoder = any(each.endswith(CROSS_ENCODERS) for each in architectures)
    return "CrossEncoder" if is_cross_encoder else "SentenceTransformer"


@quiet_libraries()
def open_other_model(folder: Path, name: str | Path, device: str | None) -> Any:
    """A `CrossEncoder` or a `SentenceTransformer`. Runs no code of the model's, and opens no pickle."""
    import sentence_transformers

    from .torch_engine import pick_device

    if (kind := kind_of(folder, name)) not in ("CrossEncoder", "SentenceTransformer"):
        raise InputError(f"Expected a cross-encoder or a sentence-embedding model, but {name} is a {kind}.")
    for pickled in folder.rglob("pytorch_model.bin"):
        if not pickled.with_name("model.safetensors").is_file():
            raise InputError(f"{pickled} is a pickle, which is never loaded; save the model as safetensors.")
    settings = {"device": str(pick_device(device)), "model_kwargs": {"use_safetensors": True}}
    try:
        return getattr(sentence_transformers, kind)(str(folder), local_files_only=True, **settings)
    except Exception as error:  # each kind of module raises its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot open {name} as a {kind}: {reason}") from error
