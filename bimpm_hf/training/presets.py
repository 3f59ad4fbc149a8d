"""Named recipes: a model's sizes and how to train it."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError

TINY_DATA, SMALL_DATA = 3_000, 20_000  # pairs
RANKING_NOISE = 0.7


@dataclass(frozen=True)
class Preset:
    """
    Attributes:
        config: Values for the model's config.
        max_word_size: Wider word vectors are reduced to this by PCA.
        learned_words: So many of the most frequent training words get a trained offset.
        extras: Whether to train beyond the paper: a decaying rate, calibration and what follows for ranking.
        muon: Whether a new model's hidden matrices learn by Muon, which needs fewer epochs than Adam.
    """

    config: dict[str, Any] = field(default_factory=dict)
    max_word_size: int | None = None
    learned_words: int = 0
    learning_rate: float = 1e-3
    extras: bool = True
    muon: bool = False

    def ranks(self, task: str) -> bool:
        """Ranking data repeats each question often, so it gets a listwise loss, noise and fewer epochs."""
        return self.extras and task == "ranking"

    def uses_muon(self, pairs: int, task: str) -> bool:
        """Adam does better on ranking, and where there are few steps."""
        return self.muon and pairs > TINY_DATA and not self.ranks(task)

    def config_for(self, task: str) -> dict[str, Any]:
        """The values that suit a task, for a new model and for a trained one."""
        return {"word_noise": RANKING_NOISE if self.ranks(task) else 0.0}

    def epochs_for(self, pairs: int, task: str) -> int:
        """More passes over less data: with Adam, 10 up to 3,000 pairs, 7 over 30,000, 5 over 400,000."""
        epochs = min(max(10 * (pairs / TINY_DATA) ** -0.15, 3), 10)
        return round(epochs * (0.5 if self.ranks(task) else 0.75 if self.uses_muon(pairs, task) else 1))

    def batch_size_for(self, pairs: int) -> int:
        return 32 if self.extras and pairs < SMALL_DATA else 64


COMPACT = Preset(
    config={
        "char_hidden_size": 0,
        "hidden_size": 48,
        "num_perspectives": 4,
        "aggregation_size": 48,
        "aggregation": "max",
        "word_features": True,
        "aggregate_context": True,
        "classifier_hidden_size": 128,
    },
    max_word_size=128,
    learned_words=3_000,
    learning_rate=2e-3,
    muon=True,
)
ACCURATE = replace(
    COMPACT,
    config=COMPACT.config | {"hidden_size": 64, "num_perspectives": 8, "aggregation_size": 64},
    max_word_size=256,
)
PRESETS = {"paper": Preset(extras=False), "compact": COMPACT, "accurate": ACCURATE}
DEFAULT_PRESET = "compact"


def find_preset(name: str | Preset) -> Preset:
    if isinstance(name, Preset):
        return name
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}; choose {', '.join(PRESETS)}.")
    return PRESETS[name]
