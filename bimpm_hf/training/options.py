"""The options of a training run. Each is a keyword of `train` and an option of `bimpm train`."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from .presets import DEFAULT_PRESET, PRESETS, Preset


def _option(help: str, default: Any = None, **argument: Any) -> Any:
    return field(default=default, metadata={"help": help, **argument})


@dataclass(frozen=True)
class TrainOptions:
    from_model: str | Path | None = _option(
        "go on from this model: a folder, a Hub id or starter", flag="--from"
    )
    vectors: str | Path | None = _option(
        "a vector file, a spaCy model's folder or an encoder (default: all-MiniLM-L6-v2)"
    )
    preset: str | Preset = _option(f"{', '.join(PRESETS)} (default: {DEFAULT_PRESET})", DEFAULT_PRESET)
    model: str | None = _option("the architecture: bimpm (default), esim, abcnn or siagru")
    teacher: str | Path | None = _option("a cross-encoder, sentence-embedding model or BiMPM to learn from")
    epochs: int | None = _option("passes over the data (default: by its size)", type=int)
    learning_rate: float | None = _option("(default: the preset's)", type=float)
    batch_size: int | None = _option("pairs a step, on each process (default: by the data's size)", type=int)
    max_length: int | None = _option("words of a sentence that the model reads (default: 512)", type=int)
    symmetric: bool = _option("give (a, b) and (b, a) the same score", False, action="store_true")
    config: dict[str, Any] | None = None  # values for the model's config; --set on the command line
    seed: int = _option("(default: 0)", 0, type=int)
    device: str | None = _option("such as cpu or cuda (default: a GPU if there is one)")
    resume: bool = _option("go on from the last checkpoint in --output", False, action="store_true")
    push_to_hub: str | None = _option("upload the model to this private repository")
    public: bool = _option("make that repository public", False, action="store_true")

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "max_length"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, but is {value}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, but is {self.seed}.")
        if self.from_model and (self.vectors or self.model):
            raise InputError(
                "--from takes the vectors and architecture of that model; leave out --vectors and --model."
            )
        if self.public and not self.push_to_hub:
            raise InputError("--public has no effect alone; add --push-to-hub REPO.")

    @property
    def config_values(self) -> dict[str, Any]:
        named = {"max_sentence_length": self.max_length, "symmetric": self.symmetric}
        return {name: value for name, value in named.items() if value} | (self.config or {})
