"""Opening a pretrained encoder, with the prompts, limit and pooling that its makers gave it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, normalizers
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from ...errors import InputError
from ...files import is_hub_id
from ...hub import asking_hub
from ...runtime.checkpoints import find_folder, model_digest, undamaged
from ..teachers import public_name
from .pieces import special_ids

EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
DOCUMENT_PROMPTS = ("document", "passage", "corpus")


@dataclass
class PretrainedEncoder:
    name: str  # safe to publish
    digest: str
    transformer: Any
    tokenizer: Tokenizer
    config_values: dict[str, Any]  # for our config
    settings: dict[str, Any]  # those of sentence-transformers

    def prompts(self, for_ranking: bool) -> tuple[str, str]:
        """For the first and the second text. Ranking has a query and a document; other pairs are peers."""
        named = self.settings.get("prompts") or {}
        query = named.get("query") or ""
        document = next((named[name] for name in DOCUMENT_PROMPTS if named.get(name)), "")
        if for_ranking and (query or document):
            return query, document
        # A model with both was never trained without one, and reads peers as queries.
        shared = named.get(self.settings.get("default_prompt_name")) or (query if document else "")
        return shared, shared


def open_encoder(source: str | Path) -> PretrainedEncoder:
    """Runs no code of the encoder's, and opens no pickle."""
    if not (Path(source).expanduser().is_dir() or (is_hub_id(source) and "/" in str(source))):
        raise InputError(f"There is no encoder {source}; give a folder, or a Hub id such as {EXAMPLE}.")
    check_kind(find_folder(source, patterns=["config.json"]), source)  # before the weights are fetched
    folder = find_folder(source)
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{source} has no model.safetensors, and a pickle is never loaded; save it as that.")
    with asking_hub(f"Cannot open the encoder {source}"):
        tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        backend = tokenizer.backend_tokenizer
        transformer, report = AutoModel.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
    transformer.pooler = None
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{source} lacks weights, such as {missing[0]}; copy or download it again.")
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= transformer.config.vocab_size:
        raise InputError(f"{source} has no tokenizer that fits its weights; save the encoder's own there.")

    backend.no_padding()
    backend.no_truncation()
    reading = read_json(folder / "sentence_bert_config.json")
    if reading.get("do_lower_case"):
        steps = [normalizers.Lowercase(), *([backend.normalizer] if backend.normalizer else [])]
        backend.normalizer = normalizers.Sequence(steps)
    opening, closing = special_ids(backend)
    if not (opening and closing):
        raise InputError(f"The tokenizer of {source} adds no [CLS] and [SEP]; choose an encoder like BERT.")
    positions = count_positions(transformer)
    limit = min(reading.get("max_seq_length") or tokenizer.model_max_length, positions)
    pooling = read_json(folder / "1_Pooling" / "config.json")
    by_first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") in ("cls", ["cls"])
    own_config = json.loads(transformer.config.to_json_string())  # which holds no path
    values = {
        "encoder_config": {name: value for name, value in own_config.items() if name != "auto_map"},
        "opening_ids": opening,
        "closing_ids": closing,
        "encoder_positions": positions,
        "max_sentence_length": limit - len(opening) - len(closing),
        "pooling": "first" if by_first else "mean",
    }
    settings = read_json(folder / "config_sentence_transformers.json")
    name, digest = public_name(source, folder), model_digest(folder)
    return PretrainedEncoder(name, digest, transformer, backend, values, settings)


def check_kind(folder: Path, source: str | Path) -> None:
    """The types that transformers can train to fill in words are those that read in both directions."""
    values = read_json(folder / "config.json")
    if (kind := values.get("model_type")) is None:
        raise InputError(f"{source} has no config.json of transformers; give an encoder such as {EXAMPLE}.")
    if "format_version" in values:
        raise InputError(f"{source} is a bimpm-hf model, not an encoder; go on from it with `from_model=`.")
    if kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not (config.is_encoder_decoder or getattr(config, "is_decoder", False)):
            return
    raise InputError(
        f"Expected an encoder like BERT, MPNet or RoBERTa, but {source} is a decoder or another kind of "
        f"model ({kind}); choose one such as {EXAMPLE}."
    )


def count_positions(transformer: Any) -> int:
    """RoBERTa and MPNet number the first position after their padding id."""
    table = getattr(getattr(transformer, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return getattr(transformer.config, "max_position_embeddings", 512) - (
        0 if padding is None else padding + 1
    )


def read_json(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    with undamaged(path):
        return dict(json.loads(path.read_bytes()))
