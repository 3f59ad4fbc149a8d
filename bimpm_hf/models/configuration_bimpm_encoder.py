"""The config of BiMPM on a pretrained encoder."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict

from .configuration_bimpm import BiMPMConfig


@strict
class BiMPMEncoderConfig(BiMPMConfig):
    """Its words are the encoder's pieces, so the values of the word layer have no effect.

    Args:
        encoder_config: The values of the encoder's own config.
        opening_ids, closing_ids: The encoder's special tokens, which go before and after each sentence.
        encoder_positions: The most ids that the encoder can read at once, with those.
        pooling: Whether the encoder's vector for a sentence is the `mean` of its last states, or the `first`.
        freeze_encoder: Whether the encoder stays as it is in training.
        state_dropout: The share of the encoder's dimensions that a training batch does without.
        contrast_size: Units that compare the encoder's two sentence vectors, for the head.
    """

    model_type = "bimpm_encoder"

    encoder_config: dict[str, Any] | None = None
    opening_ids: list[int] | None = None
    closing_ids: list[int] | None = None
    encoder_positions: int = 512
    max_sentence_length: int = 256
    pooling: Literal["mean", "first"] = "mean"
    freeze_encoder: bool = True
    state_dropout: float | int = 0.5
    contrast_size: int = 32

    @property
    def needed_format(self) -> int:
        return 2

    def validate_encoder(self) -> None:
        room = self.encoder_positions - len(self.opening_ids or ()) - len(self.closing_ids or ())
        if self.max_sentence_length > room:
            raise ValueError(
                f"The encoder reads at most {room} pieces of a sentence, but max_sentence_length is "
                f"{self.max_sentence_length}; lower it."
            )
        if not 0 <= self.state_dropout < 1:
            raise ValueError(f"state_dropout must be at least 0 and below 1, but is {self.state_dropout}.")
