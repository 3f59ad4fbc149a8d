"""Running a model in PyTorch."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from ..architectures import MODEL_TYPES
from ..errors import InputError
from ..models.modeling_bimpm_encoder import encoded_from, encoded_tensors
from ..models.modeling_pair import Encoded, PairForSequenceClassification
from ..quiet import quiet_libraries
from .checkpoints import has_encoder, is_export, read_config
from .encoded import COLUMNS, EncodedArrays
from .scoring import Scorer
from .sentences import Sentences
from .workers import on_workers


class TorchEngine:
    def __init__(self, model: PairForSequenceClassification) -> None:
        self.model = model.eval()
        self.device = model.device
        # A GPU, and an encoder's large products, share out their own work.
        on_cpu, on_encoder = self.device.type == "cpu", has_encoder(model.config)
        self.map_groups: Callable[..., Iterator[Any]] = on_workers if on_cpu else map
        self.map: Callable[..., Iterator[Any]] = map if on_encoder else self.map_groups

    @torch.inference_mode()
    def encode(self, sentences: Sentences) -> Encoded:
        return self.model.backbone.encode(self.tensor(sentences.ids))

    @torch.inference_mode()
    def logits(self, first: Encoded, p: np.ndarray, second: Encoded, q: np.ndarray) -> np.ndarray:
        p_spans, q_spans = first.words.spans[self.tensor(p)], second.words.spans[self.tensor(q)]

        def run(compare: Callable[..., Any], groups: list[torch.Tensor]) -> Iterator[Any]:
            return self.map_groups(torch.inference_mode()(compare), groups)  # the mode is a thread's own

        joined = self.model.backbone.compare_all(first, p_spans, second, q_spans, run)
        return self.model.head(joined).float().cpu().numpy()

    @torch.inference_mode()
    def masked_logits(self, ids: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Of one pair, under each attention mask."""
        input_ids = self.tensor(ids[None])
        parts = [self.model(input_ids.expand_as(part), part).logits for part in self.tensor(masks).split(64)]
        return torch.cat(parts).cpu().double().numpy()

    @torch.inference_mode()
    def alignment(self, ids: np.ndarray) -> np.ndarray:
        """Of one pair, the cosine in context of each word with each."""
        return self.model(self.tensor(ids[None]), output_attentions=True).attentions[0][0].cpu().numpy()

    # The next three are for a model on an encoder.

    def sentence_vectors(self, encoded: Encoded) -> np.ndarray:
        return self.to_arrays(encoded).sentence_vectors(self.model.config.pooling)

    def to_arrays(self, encoded: Encoded) -> EncodedArrays:
        *columns, lengths = (tensor.cpu().numpy() for tensor in encoded_tensors(encoded))
        return EncodedArrays(dict(zip(COLUMNS, columns, strict=True)), lengths)

    def from_arrays(self, arrays: EncodedArrays) -> Encoded:
        return encoded_from(*map(self.tensor, [*(arrays.columns[name] for name in COLUMNS), arrays.lengths]))

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def scorer_of(model: PairForSequenceClassification, tokenizer: Any) -> Scorer:
    """Score with a model in memory, as it is at each call. Puts it in evaluation mode."""
    return Scorer(TorchEngine(model), tokenizer.backend_tokenizer, model.config)


@quiet_libraries()
def load_model(folder: Path) -> PairForSequenceClassification:
    if is_export(folder):
        raise InputError(
            f"{folder} is an export, which can only predict; give the model that it was made from."
        )
    if (model_type := read_config(folder).model_type) not in MODEL_TYPES:
        raise InputError(f"{folder} holds a model of type {model_type}, which is newer; upgrade bimpm-hf.")
    # After a fork, the loader's threads would race to renew torch's thread pool, and at times fail.
    torch.set_num_threads(torch.get_num_threads())
    try:
        return MODEL_TYPES[model_type].from_pretrained(folder)
    except StrictDataclassError as error:
        raise InputError(f"The config of {folder} is not valid: {error.__cause__}") from error
    except SafetensorError as error:
        raise InputError(
            f"The weights in {folder} are cut off or damaged; copy or download them again."
        ) from error
    except RuntimeError as error:
        if "mismatch" not in str(error):
            raise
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
