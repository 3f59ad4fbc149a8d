"""How every architecture is initialised, saved and loaded."""

import re
import shutil
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import cached_file

from .compatibility import check_tokenizer
from .configuration_pair import PairConfig
from .hashed_words import HashedWords
from .words import WORD_NORM, WordLayer

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
TRAINER_PICKLE = b"training_args.bin"  # holds local paths, and any `hub_token=`


class PairPreTrainedModel(PreTrainedModel):
    config: PairConfig
    config_class: Any
    base_model: Any
    _auto_class: Any
    base_model_prefix = "backbone"
    accepts_loss_kwargs = False  # or Trainer would not average over accumulated batches
    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.RNNBase):
            for name, weight in module.named_parameters():
                if name.startswith("weight"):
                    init.xavier_uniform_(weight)
                else:
                    init.zeros_(weight)
        elif isinstance(module, nn.ParameterDict):
            for weight in module.values():
                init.normal_(weight, std=(2 / weight.shape[-1]) ** 0.5)
        elif isinstance(module, nn.Embedding):
            is_offsets = module.padding_idx is not None
            init.normal_(
                module.weight, std=0 if is_offsets else min(WORD_NORM / module.embedding_dim**0.5, 0.5)
            )
        elif isinstance(module, WordLayer) and self.config.reads_spellings:
            init.zeros_(module.spellings)
        elif isinstance(module, HashedWords):
            init.zeros_(module.offsets)
            init.zeros_(module.counters)

    def post_init(self) -> None:
        super().post_init()
        self.freeze_vectors()

    def freeze_vectors(self) -> None:
        self.get_input_embeddings().requires_grad_(not self.config.freeze_word_vectors)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.words.vectors

    def set_input_embeddings(self, value: Any) -> None:
        words = self.base_model.words
        added, words.vectors = value.num_embeddings - self.config.vocab_size, value
        self.config.vocab_size += added
        words.grow(added)
        self.freeze_vectors()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but with vectors still frozen, and never in part or with a wrong tokenizer."""
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs["use_safetensors"] = True
        kwargs["output_loading_info"] = True
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model, report = loaded
        had_head = model.config.saved_with_head
        if missing := sorted(
            key for key in report["missing_keys"] if had_head or not key.startswith("head.")
        ):
            raise ValueError(
                f"The checkpoint {pretrained_model_name_or_path} lacks {len(missing)} weights that its "
                f"config needs, such as {missing[0]}; copy or download it again."
            )
        if pretrained_model_name_or_path is not None:
            options = {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}
            tie_to_tokenizer(model.config, pretrained_model_name_or_path, options)
        model.freeze_vectors()
        return (model, report) if wants_report else model

    def save_pretrained(
        self, save_directory: Any, is_main_process: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """Saves the code too, so that every Auto class loads the folder without this package."""
        config_class = type(self.config)
        family, module = config_class.__name__.removesuffix("Config"), f"modeling_{self.config.model_type}"
        self.config.auto_map = {
            "AutoConfig": f"{config_class.__module__.rpartition('.')[2]}.{family}Config",
            "AutoModel": f"{module}.{family}Model",
            "AutoModelForSequenceClassification": f"{module}.{family}ForSequenceClassification",
        }
        folder = Path(save_directory)
        if is_main_process:
            keep_off_the_hub(folder)
            if re.fullmatch(
                r"checkpoint-\d+", folder.name
            ):  # during a run, `Trainer` pushes the folder above
                keep_off_the_hub(folder.parent)
        super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        if is_main_process:
            for weights in folder.glob("*.safetensors"):  # the library lets only their owner read them
                shutil.copymode(folder / "config.json", weights)


def tie_to_tokenizer(config: PairConfig, source: Any, options: dict[str, Any]) -> None:
    """Check the tokenizer that lies beside the weights, if any, and remember it for the next save."""
    try:
        path = cached_file(source, "tokenizer.json", **options)
    except OSError:  # a model may be saved or pushed alone
        return
    if path:
        config.vocabulary_fingerprint = check_tokenizer(vars(config), Tokenizer.from_file(path), source)


def keep_off_the_hub(folder: Path) -> None:
    """`Trainer` pushes its whole output folder, but the Hub leaves out what a .gitignore there lists."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".gitignore").open("a+b") as file:
        file.seek(0)
        if TRAINER_PICKLE not in (listed := file.read()):
            file.write((b"\n" if listed else b"") + TRAINER_PICKLE + b"\n")
