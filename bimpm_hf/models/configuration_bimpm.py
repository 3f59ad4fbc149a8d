"""BiMPM's config."""

from typing import Literal

from huggingface_hub.dataclasses import strict

from .configuration_pair import PairConfig

STRATEGIES = ("full", "max_pooling", "attentive", "max_attentive")


@strict
class BiMPMConfig(PairConfig):
    """The defaults are the model of Wang, Hamza and Florian (2017). `PairConfig` has the other values.

    Args:
        num_perspectives: Weighted cosines that each strategy gives a word, in each LSTM direction.
        full_matching, max_pooling_matching, attentive_matching, max_attentive_matching: The strategies.
        max_attentive_mode: The paper's most similar `word`, or the `elementwise` maximum of other ports.
        match_first, match_second: Whose words are matched against the other sentence.
        aggregation_size: Units of the aggregation LSTM, in each direction.
        aggregation: Whether a sentence is summed up by that LSTM's `last` states or their `max` over words.
        word_features: Also give that LSTM each word's exact match, highest cosine and mean cosine.
        aggregate_context: Also give it each word's context states, so that it knows what was matched.
    """

    model_type = "bimpm"

    num_perspectives: int = 20
    full_matching: bool = True
    max_pooling_matching: bool = True
    attentive_matching: bool = True
    max_attentive_matching: bool = True
    max_attentive_mode: Literal["word", "elementwise"] = "word"
    match_first: bool = True
    match_second: bool = True
    aggregation_size: int = 100
    aggregation: Literal["last", "max"] = "last"
    word_features: bool = False
    aggregate_context: bool = False

    @property
    def strategies(self) -> list[str]:
        return [name for name in STRATEGIES if getattr(self, f"{name}_matching")]

    def validate_matching(self) -> None:
        if not self.strategies:
            raise ValueError("All four matching strategies are off; switch on at least one.")
        if not (self.match_first or self.match_second):
            raise ValueError("match_first and match_second are both off; switch on at least one.")
        if self.symmetric and not (self.match_first and self.match_second):
            raise ValueError(
                "symmetric needs both matching directions; switch on match_first and match_second."
            )
