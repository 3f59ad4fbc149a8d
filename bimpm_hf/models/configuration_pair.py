"""What every architecture's config has: the word layer, the head and the checkpoint format."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from .compatibility import check_format
from .vocabulary import FIRST_WORD, PAD


@strict
class PairConfig(PreTrainedConfig):
    """
    Args:
        vocab_size: Ids that the tokenizer can emit.
        word_size: Width of a word vector.
        word_scale: Multiplies the stored vectors, so that every source arrives at the same norm.
        freeze_word_vectors: Whether the stored vectors stay as they are in training.
        num_learned_words: The last so many words, such as those of `add_tokens`, each have a trained offset.
        num_hashed_words: Rows of trained offsets that all common words share, by a hash; 0 leaves them out.
        spelling_size: Width of a word's spelling vector; 0 leaves spelling vectors out.
        char_size: Width of a character (UTF-8 byte) embedding.
        char_hidden_size: Units of the character LSTM; 0 leaves it out.
        max_word_length: Bytes of a word that the character LSTM reads, or a known word's spelling vector.
        max_sentence_length: Words of a sentence that the model reads.
        hidden_size: Units of the context layer, in each direction.
        classifier_hidden_size: Units of the head's hidden layer.
        dropout: Applied after each layer.
        word_noise: In training, each distinct word moves at random by this share of a vector's norm.
        typo_rate: In training, this share of the longer words is misspelt. It needs spelling vectors.
        unknown_word_share: How much of the training text was outside the vocabulary.
        symmetric: Whether (a, b) and (b, a) must get the same logits.
        score_mean, score_scale: Map the head's output to the range of the scores that it predicts.
        record_fields: For a model of records, the fields that make the text of each side.
        search_threshold, group_threshold: The scores from which a row, and a group of rows, answers a query.
            Training on matches or groups fits them.
        sources: Where the weights started: word vectors, earlier models and teachers.
        vocabulary_fingerprint: Tells the tokenizer of these weights from any other.
        format_version: The layout of the checkpoint. Saving writes the oldest that has all its parts.
    """

    _auto_class: ClassVar[str] = "AutoConfig"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["hidden_states", "attentions"]
    minimums: ClassVar[dict[str, int]] = {
        "vocab_size": FIRST_WORD,
        "num_learned_words": 0,
        "num_hashed_words": 0,
        "spelling_size": 0,
        "char_hidden_size": 0,
        "pad_token_id": 0,
    }

    vocab_size: int = 50_000
    word_size: int = 300
    word_scale: float | int = 1.0
    freeze_word_vectors: bool = True
    num_learned_words: int = 0
    num_hashed_words: int = 0
    spelling_size: int = 0
    char_size: int = 20
    char_hidden_size: int = 50
    max_word_length: int = 16
    max_sentence_length: int = 512
    hidden_size: int = 100
    classifier_hidden_size: int = 200
    dropout: float | int = 0.1
    word_noise: float | int = 0.0
    typo_rate: float | int = 0.0
    unknown_word_share: float | int = 0.0
    symmetric: bool = False
    score_mean: float | int = 0.0
    score_scale: float | int = 1.0
    record_fields: list[list[str]] | None = None
    search_threshold: float | int | None = None
    group_threshold: float | int | None = None
    sources: list[str] | None = None
    vocabulary_fingerprint: str | None = None
    pad_token_id: int = PAD
    format_version: int = 1

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version)
        names = [field.name for field in fields(self)]
        for key in kwargs:
            if meant := get_close_matches(key, names, n=1, cutoff=0.85):
                raise ValueError(f"The config has no value named {key}; did you mean {meant[0]}?")
        super().__post_init__(**kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # However the weights are stored, they load as float32 unless `dtype=` asks otherwise.
        config_dict = config_dict | {"dtype": "float32"}
        # Asking for another number of labels asks for a new task, so the old one's settings go.
        wanted = kwargs.get("num_labels") or len(kwargs.get("id2label") or ())
        if wanted and wanted != len(config_dict.get("id2label") or range(2)):
            stale = ["problem_type", "score_mean", "score_scale", "sentence_transformers"]
            stale += ["search_threshold", "group_threshold"]
            config_dict = {name: value for name, value in config_dict.items() if name not in stale}
        return super().from_dict(config_dict, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"format_version": self.needed_format}

    @property
    def needed_format(self) -> int:
        return 2 if self.num_hashed_words or self.spelling_size else 1

    @property
    def reads_spellings(self) -> bool:
        return bool(self.char_hidden_size or self.spelling_size)

    @property
    def output_names(self) -> list[str]:
        return [name for _, name in sorted((self.id2label or {}).items())]

    @property
    def saved_with_head(self) -> bool:
        return any(name.endswith("Classification") for name in self.architectures or [])

    def validate_ranges(self) -> None:
        inherited = {field.name for field in fields(PreTrainedConfig)}
        for field in fields(self):
            value, minimum = getattr(self, field.name), self.minimums.get(field.name, 1)
            if field.type is int and field.name not in inherited and value < minimum:
                raise ValueError(f"{field.name} must be {minimum} or more, but is {value}.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, but is {self.dropout}.")
        if not 0 <= self.word_noise <= 10:
            raise ValueError(f"word_noise must be from 0 to 10, but is {self.word_noise}.")
        if not 0 <= self.typo_rate <= 1:
            raise ValueError(f"typo_rate must be from 0 to 1, but is {self.typo_rate}.")
        if self.num_learned_words > self.vocab_size - FIRST_WORD:
            raise ValueError(
                f"num_learned_words must be at most {self.vocab_size - FIRST_WORD}, all the words."
            )
