"""From token ids to sentences and words, in tensor operations alone, so that exports hold it too."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .ragged import Spans, take, where_true
from .vocabulary import FIRST_BYTE, FIRST_WORD, PAD, SEP, WORD_START


@dataclass
class Letters:
    """The UTF-8 bytes of `count` words, end to end."""

    values: Tensor  # (bytes,)
    places: Tensor  # (bytes,): where in its word each is
    owners: Tensor  # (bytes,): which word each is of
    count: int

    @classmethod
    def of(cls, words: Sequence[str]) -> "Letters":
        spelled = [word.encode() for word in words]
        lengths = torch.tensor([len(each) for each in spelled], dtype=torch.long)
        values = torch.tensor(list(b"".join(spelled)), dtype=torch.long)
        owners = torch.repeat_interleave(lengths)
        places = torch.arange(len(values)) - take(Spans.end_to_end(lengths).starts, owners)
        return cls(values, places, owners, len(words))

    @classmethod
    def from_padded(cls, spellings: Tensor) -> "Letters":
        """From rows of bytes, filled up with zeros."""
        count, width = spellings.shape
        cells = where_true(spellings != 0)
        return cls(take(spellings.flatten(), cells).long(), cells % width, cells // width, count)

    def __add__(self, other: "Letters") -> "Letters":
        return Letters(
            torch.cat([self.values, other.values]),
            torch.cat([self.places, other.places]),
            torch.cat([self.owners, other.owners + self.count]),
            self.count + other.count,
        )

    def sum(self, values: Tensor) -> Tensor:
        """(count,): for each word, the sum of a number for each of its bytes."""
        return values.new_zeros(self.count).scatter_add(0, self.owners, values)

    def padded(self, width: int) -> Tensor:
        """(count, width): each word's first bytes, then zeros."""
        cells = self.owners * (width + 1) + self.places.clamp(max=width)  # a spare column takes the rest
        table = self.owners.new_zeros(self.count * (width + 1)).scatter(0, cells, self.values)
        return table.view(self.count, width + 1)[:, :-1]


@dataclass
class Parsed:
    """The words of some sentences."""

    ids: Tensor  # (words,): a known word's id
    unknown: Tensor  # (words,): an unknown word's number in `letters`, and 0 for a known word
    letters: Letters  # its word 0 is blank, so that it is never empty
    spans: Spans


def join_sentences(input_ids: Tensor, attention_mask: Tensor | None, token_type_ids: Tensor | None) -> Tensor:
    """A padded batch as one run of ids: all first sentences, then all second ones, each ended by `SEP`."""
    if attention_mask is not None:
        input_ids = input_ids.where(attention_mask != 0, PAD)
    separator = input_ids == SEP
    second = separator.long().cumsum(1) > 0
    if token_type_ids is not None:
        second = second | (token_type_ids != 0)
    sentences = torch.cat(
        [input_ids.where(~(separator | second), PAD), input_ids.where(second & ~separator, PAD)]
    )
    ids = nn.functional.pad(sentences, (0, 1), value=SEP).flatten()
    return take(ids, where_true(ids != PAD))


def parse_words(ids: Tensor, max_words: int) -> Parsed:
    """The first `max_words` of each sentence, in a run of ids in which `SEP` ends each."""
    is_end, is_byte = ids == SEP, (ids >= FIRST_BYTE) & (ids < FIRST_WORD)
    previous = nn.functional.pad(ids, (1, 0), value=SEP)[:-1]
    opens_sentence = previous == SEP
    # An empty sentence keeps its SEP, as one blank word. Truncation can leave bytes with no marker.
    opens_word = opens_sentence | ~(is_end | is_byte) | (is_byte & (previous >= FIRST_WORD))
    opens_unknown = opens_word & (is_byte | (ids == WORD_START))

    unknown_so_far = opens_unknown.long().cumsum(0)
    markers, at_bytes = where_true(opens_unknown), where_true(is_byte)
    first_bytes = nn.functional.pad(markers + (take(ids, markers) == WORD_START).long(), (1, 0))
    owners = take(unknown_so_far, at_bytes)
    places = at_bytes - take(first_bytes, owners)
    letters = Letters(take(ids, at_bytes) - FIRST_BYTE, places, owners, first_bytes.shape[0])

    words_so_far = opens_word.long().cumsum(0)
    boundaries = nn.functional.pad(take(words_so_far, where_true(is_end)), (1, 0))
    place_in_sentence = words_so_far - take(boundaries, opens_sentence.long().cumsum(0) - 1)
    at_words = where_true(opens_word & (place_in_sentence <= max_words))
    spans = Spans.end_to_end((boundaries[1:] - boundaries[:-1]).clamp(max=max_words))
    return Parsed(take(ids, at_words), take(unknown_so_far * opens_unknown, at_words), letters, spans)
