"""Many sentences as ids."""

import logging
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ..errors import InputError
from ..models.vocabulary import FIRST_BYTE, FIRST_WORD, MARKER, PAD, SEP, WORD_START
from .kept_ids import KeptIds

logger = logging.getLogger(__name__)

UNREADABLE_SHARE = 0.2  # of unknown words; another language shares many short words with English
FIRST, SECOND, BOTH = (0,), (1,), (0, 1)  # the side of its pair that each of some texts is on, in turn


@dataclass
class Sentences:
    ids: np.ndarray  # all sentences end to end, each ended by SEP
    starts: np.ndarray
    lengths: np.ndarray  # in ids, with the SEP

    @classmethod
    def encode(
        cls,
        tokenizer: Tokenizer,
        texts: Sequence[str],
        sides: Sequence[int] = FIRST,
        kept: KeptIds | None = None,
    ) -> Sentences:
        try:
            if is_an_encoders(tokenizer):
                ids, lengths = encode_with_prompts(tokenizer, texts, sides)
            else:
                ids, lengths = (KeptIds(tokenizer) if kept is None else kept).encode(texts)
        except TypeError as error:
            raise InputError(
                "A text holds a lone surrogate, which is no character; mend its encoding."
            ) from error
        return cls(ids, lengths.cumsum() - lengths, lengths)

    @classmethod
    def join(cls, parts: Sequence[Sentences]) -> Sentences:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.ids for part in parts]), lengths.cumsum() - lengths, lengths)

    def subset(self, which: np.ndarray) -> Sentences:
        lengths = self.lengths[which]
        return Sentences(self.select(which), lengths.cumsum() - lengths, lengths)

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.add.reduceat(
            (self.ids >= FIRST_WORD) | (self.ids == WORD_START), self.starts, dtype=np.int64
        )

    def select(self, which: np.ndarray) -> np.ndarray:
        """The ids of these sentences, end to end."""
        return self.ids[ranges(self.starts[which], self.lengths[which])]


@dataclass
class Tally:
    """What the user should know about the text that a model has read."""

    max_words: int
    usually_unknown: float = 0  # the share of such words in the model's training text
    truncated: int = 0
    texts: int = 0
    unreadable: int = 0
    unit: str = "words"

    @classmethod
    def of(cls, config: Any) -> Tally:
        return cls(config.max_sentence_length, getattr(config, "unknown_word_share", 0))

    def add(self, sentences: Sentences, places: np.ndarray) -> None:
        self.truncated += int((sentences.word_counts[places] > self.max_words).sum())
        # A number is unknown in any language. A model that met many unknown words has learned to spell.
        digits = np.roll(sentences.ids, -1) - (FIRST_BYTE + ord("0"))
        is_unknown = (sentences.ids == WORD_START) & ((digits < 0) | (digits > 9))
        unknown = np.add.reduceat(is_unknown, sentences.starts, dtype=np.int64)
        share = UNREADABLE_SHARE + (1 - UNREADABLE_SHARE) * self.usually_unknown**0.5
        self.unreadable += int((unknown > np.maximum(share * sentences.word_counts, 2))[places].sum())
        self.texts += len(places)

    def warn_of_cuts(self) -> None:
        if self.truncated:
            logger.warning(
                "Cut %s sentences to their first %d %s.", f"{self.truncated:,}", self.max_words, self.unit
            )

    def warn_of_unknown_words(self) -> None:
        if self.unreadable:
            logger.warning(
                "The model's vocabulary does not cover %s of %s texts, so their scores rest on spelling "
                "alone; for another language, train a model from scratch.",
                *(f"{self.unreadable:,}", f"{self.texts:,}"),
            )


def read_sentences(
    tokenizer: Tokenizer,
    texts: Iterable[str],
    tally: Tally | None = None,
    sides: Sequence[int] = FIRST,
    kept: KeptIds | None = None,
) -> tuple[Sentences, np.ndarray]:
    """The distinct texts as ids, and each text's place among them."""
    if sides_differ(tokenizer):
        sided, places = number(zip(texts, cycle(sides)))
        sentences = Sentences.encode(tokenizer, [text for text, _ in sided], [side for _, side in sided])
    else:
        distinct, places = number(texts)
        sentences = Sentences.encode(tokenizer, distinct, kept=kept)
    if tally:
        tally.add(sentences, places)
        tally.unit = "pieces" if is_an_encoders(tokenizer) else "words"
    return sentences, places


def read_pairs(
    tokenizer: Tokenizer,
    pairs: Iterable[Sequence[Any]],
    tally: Tally | None = None,
    kept: KeptIds | None = None,
) -> tuple[Sentences, np.ndarray]:
    """As `read_sentences`, for rows that start with two texts. The places are (pairs, 2)."""
    texts = [text for pair in pairs for text in pair[:2]]
    sentences, places = read_sentences(tokenizer, texts, tally, BOTH, kept)
    return sentences, places.reshape(-1, 2)


def is_an_encoders(tokenizer: Tokenizer) -> bool:
    """It writes pieces of words, and spells nothing out."""
    return tokenizer.id_to_token(WORD_START) != MARKER


def prompts_of(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """The ids that come before the first text of a pair, and before the second."""
    ids = tokenizer.encode("", "").ids
    return ids[: ids.index(SEP)], ids[ids.index(SEP) + 1 : -1]


def sides_differ(tokenizer: Tokenizer) -> bool:
    """Whether a text is read in one way as the first of a pair, and in another as the second."""
    return is_an_encoders(tokenizer) and operator.ne(*prompts_of(tokenizer))


def encode_with_prompts(
    tokenizer: Tokenizer, texts: Sequence[str], sides: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    prompts = prompts_of(tokenizer)
    bare = (tokenizer.encode(text, add_special_tokens=False).ids for text in texts)
    return end_to_end([[*prompts[side], *ids, SEP] for ids, side in zip(bare, cycle(sides))])


def end_to_end(ids: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.fromiter(chain.from_iterable(ids), np.int64), np.fromiter(map(len, ids), np.int64)


def pad_pairs(first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
    """`input_ids` for the pairs of sentences numbered `p` and `q`."""
    split, end = first.lengths[p, None], first.lengths[p, None] + second.lengths[q, None]
    columns = np.arange(end.max())
    input_ids = np.full((len(p), len(columns)), PAD, dtype=np.int64)
    input_ids[columns < split] = first.select(p)
    input_ids[(columns >= split) & (columns < end)] = second.select(q)
    return input_ids


def number[Item](items: Iterable[Item]) -> tuple[list[Item], np.ndarray]:
    """The distinct items in order of appearance, and each item's place among them."""
    places: dict[Item, int] = {}
    numbers = [places.setdefault(item, len(places)) for item in items]
    return list(places), np.array(numbers, np.int64)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each, joined."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
