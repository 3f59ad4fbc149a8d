"""Named presets, and the recipe that one gives for a data set."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError
from ..task import Task

TINY_DATA, SMALL_DATA, LARGE_DATA = 3_000, 20_000, 200_000  # pairs
MOSTLY_MADE = 10  # pairs made for a teacher, to each one given
RANKING_NOISE = 0.7


@dataclass(frozen=True)
class Recipe:
    """How one run trains."""

    epochs: int
    batch_size: int
    learning_rate: float
    schedule: str  # of the learning rate, as `Trainer` names it
    muon: bool = False
    listwise: bool = False


@dataclass(frozen=True)
class Preset:
    """
    Attributes:
        config: Values for the model's config.
        max_word_size: Wider word vectors are reduced to this by PCA.
        batch_size, small_batch_size: Pairs a step, and the same on a small data set.
        muon: Whether a new model's hidden matrices learn by Muon, which needs fewer epochs than Adam.
        listwise: Whether ranking, which repeats each question often, gets that loss, noise and fewer epochs.
        epoch_share: Multiplies the number of epochs that the data's size gives.
        most_pairs_read: Over all epochs, of which there is always one.
        calibrated: Whether the outputs are fitted to the validation rows at the end.
    """

    config: dict[str, Any] = field(default_factory=dict)
    max_word_size: int | None = None
    learning_rate: float = 1e-3
    schedule: str = "constant"
    batch_size: int = 64
    small_batch_size: int = 64
    muon: bool = False
    listwise: bool = False
    epoch_share: float = 1.0
    most_pairs_read: int | None = None
    calibrated: bool = False

    def on_encoder(self) -> Preset:
        """The same sizes over a pretrained encoder, whose states need fewer epochs and overfit sooner."""
        return replace(self, config=self.config | {"dropout": 0.2}, muon=False, epoch_share=0.6)

    def on_encoder_with_large_data(self) -> Preset:
        """So many labels leave no fear of overfitting."""
        return replace(self, config=self.config | {"dropout": 0.1, "state_dropout": 0.1}, batch_size=256)

    def on_made_pairs(self) -> Preset:
        """A teacher's many scores leave little to overfit, and new pairs teach more than repeated ones."""
        return replace(self, config=self.config | {"dropout": 0.0}, most_pairs_read=1_000_000)

    def on_groups(self) -> Preset:
        """A few texts are all there is to know of a group, so less of them is dropped."""
        return replace(self, config=self.config | {"dropout": 0.1, "state_dropout": 0.2})

    def config_for(self, task: Task) -> dict[str, Any]:
        """The values that suit a task, for a new model and for a trained one."""
        return {"word_noise": RANKING_NOISE if self.listwise and task.kind == "ranking" else 0.0}

    def recipe_for(self, task: Task, pairs: int, is_new: bool = True) -> Recipe:
        listwise = self.listwise and task.kind == "ranking"
        # Adam does better on ranking, on trained weights, and where there are few steps.
        muon = self.muon and is_new and pairs > TINY_DATA and not listwise
        # More passes over less data: with Adam, 10 up to 3,000 pairs, 7 over 30,000, 5 over 400,000.
        epochs = min(max(10 * (pairs / TINY_DATA) ** -0.15, 3), 10) * (
            0.5 if listwise else 0.75 if muon else 1
        )
        epochs = round(epochs * self.epoch_share)
        if self.most_pairs_read:
            epochs = min(epochs, max(self.most_pairs_read // pairs, 1))
        batch_size = self.small_batch_size if pairs < SMALL_DATA else self.batch_size
        return Recipe(epochs, batch_size, self.learning_rate, self.schedule, muon, listwise)

    def recipe_for_mined(self, task: Task, pairs: int, is_new: bool) -> Recipe:
        """Each epoch has other pairs, so more epochs help than the number of `pairs` in one would suggest."""
        epochs = round(min(max(8 * (pairs / TINY_DATA) ** -0.25, 2), 10))
        return replace(self.recipe_for(task, pairs, is_new), epochs=epochs, listwise=self.listwise)


COMPACT = Preset(
    config={
        "char_hidden_size": 0,
        "spelling_size": 64,
        "num_hashed_words": 8192,
        "typo_rate": 0.1,
        "hidden_size": 48,
        "num_perspectives": 4,
        "aggregation_size": 48,
        "aggregation": "max",
        "word_features": True,
        "aggregate_context": True,
        "classifier_hidden_size": 128,
    },
    max_word_size=128,
    learning_rate=2e-3,
    schedule="linear",
    small_batch_size=32,
    muon=True,
    listwise=True,
    calibrated=True,
)
ACCURATE = replace(
    COMPACT,
    config=COMPACT.config | {"hidden_size": 64, "num_perspectives": 8, "aggregation_size": 64},
    max_word_size=256,
)
PRESETS = {"paper": Preset(), "compact": COMPACT, "accurate": ACCURATE}
DEFAULT_PRESET = "compact"


def find_preset(name: str | Preset) -> Preset:
    if isinstance(name, Preset):
        return name
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}; choose {', '.join(PRESETS)}.")
    return PRESETS[name]
