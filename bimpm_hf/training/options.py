"""The options of a training run. Each is a keyword of `train` and an option of `bimpm train`."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from .presets import DEFAULT_PRESET, PRESETS, Preset


def option(help: str, default: Any = None, **argument: Any) -> Any:
    return field(default=default, metadata={"help": help, **argument})


@dataclass(frozen=True)
class TrainOptions:
    from_model: str | Path | None = option("go on from this model: a folder, a Hub id or starter")
    revision: str | None = option("the branch, tag or commit of that model on the Hub")
    encoder: str | Path | None = option(
        "a pretrained encoder to build on, such as sentence-transformers/all-MiniLM-L6-v2"
    )
    vectors: str | Path | None = option(
        "a vector file, a spaCy model's folder or an encoder (default: all-MiniLM-L6-v2)"
    )
    preset: str | Preset = option(f"{', '.join(PRESETS)} (default: {DEFAULT_PRESET})", DEFAULT_PRESET)
    model: str | None = option("the architecture: bimpm (default), esim, abcnn or siagru")
    teacher: str | Path | None = option("a cross-encoder, sentence-embedding model or BiMPM to learn from")
    texts: Any = option("more texts, one a row, whose pairs the teacher labels", metavar="FILE")
    teacher_pairs: int | None = option(
        "how many pairs to make for the teacher (default: 4 or 12 a text, by the teacher)",
        type=int,
        metavar="N",
    )
    teacher_scores: str | Path | None = option(
        "a folder that keeps the teacher's scores for other runs", metavar="DIR"
    )
    epochs: int | None = option("passes over the data (default: by its size)", type=int)
    learning_rate: float | None = option("(default: the preset's)", type=float)
    batch_size: int | None = option("pairs a step, on each process (default: by the data's size)", type=int)
    max_length: int | None = option(
        "words of a sentence that the model reads (default: 512, or an encoder's limit in pieces)", type=int
    )
    symmetric: bool = option("give (a, b) and (b, a) the same score", False, action="store_true")
    config: dict[str, Any] | None = None  # values for the model's config; --set on the command line
    seed: int = option("(default: 0)", 0, type=int)
    device: str | None = option("such as cpu or cuda (default: a GPU if there is one)")
    resume: bool = option("go on from the last checkpoint in the output folder", False, action="store_true")
    push_to_hub: str | None = option("upload the model to this private repository")
    public: bool = option("make that repository public", False, action="store_true")

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "max_length"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"`{name}=` must be above 0, but is {value}.")
        for name in ("texts", "teacher_pairs", "teacher_scores"):
            if getattr(self, name) is not None and not self.teacher:
                raise InputError(f"`{name}=` has no effect alone; add a `teacher=`.")
        if (self.teacher_pairs or 0) < 0:
            raise InputError(f"`teacher_pairs=` must be 0 or more, but is {self.teacher_pairs}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"`seed=` must be from 0 to {2**32 - 1}, but is {self.seed}.")
        if self.from_model and (self.vectors or self.model):
            raise InputError(
                "`from_model=` brings its vectors and architecture; leave out `vectors=` and `model=`."
            )
        if self.encoder and (self.from_model or self.vectors or self.model not in (None, "bimpm")):
            other = "from_model" if self.from_model else "vectors" if self.vectors else "model"
            raise InputError(
                f"`encoder=` gives a new BiMPM its first two layers; leave out it or `{other}=`."
            )
        if self.public and not self.push_to_hub:
            raise InputError(
                "`public=True` has no effect alone; add `push_to_hub=` with a repository's name."
            )
        if self.revision and not self.from_model:
            raise InputError("`revision=` pins the model to go on from; add `from_model=`.")

    @property
    def recipe_values(self) -> dict[str, Any]:
        rate = self.learning_rate and float(self.learning_rate)
        named = {"epochs": self.epochs, "batch_size": self.batch_size, "learning_rate": rate}
        return {name: value for name, value in named.items() if value}

    @property
    def config_values(self) -> dict[str, Any]:
        named = {"max_sentence_length": self.max_length, "symmetric": self.symmetric}
        return {name: value for name, value in named.items() if value} | (self.config or {})
