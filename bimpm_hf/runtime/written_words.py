"""The words of a pair as they were written, and where a model has each. Explanations go by these."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Any

from tokenizers import Regex, pre_tokenizers

from ..models.vocabulary import SEP, WORD


@dataclass
class Word:
    text: str
    places: list[int]  # among the pair's ids
    states: slice  # among its sentence's states


def whole_words(encoding: Any, side: int, text: str, config: Any) -> list[Word]:
    """For a model that has one state a word."""
    places: dict[int, list[int]] = {}
    for place, (sentence, word) in enumerate(zip(encoding.sequence_ids, encoding.word_ids, strict=True)):
        if sentence == side and word < config.max_sentence_length:
            places.setdefault(word, []).append(place)
    return [
        Word(text[slice(*encoding.word_to_chars(word, side))].strip(), own, slice(state, state + 1))
        for state, (word, own) in enumerate(places.items())
    ]


def words_of_pieces(encoding: Any, side: int, text: str, config: Any) -> list[Word]:
    """For a model on an encoder. A word has all its pieces, and words that share a piece count as one."""
    written = pre_tokenizers.Split(Regex(WORD), "removed", invert=True).pre_tokenize_str(text)
    starts, ends = ([span[which] for _, span in written] for which in (0, 1))
    first_place, offsets = encoding.ids.index(SEP) + 1 if side else 0, encoding.offsets
    read = range(first_place, first_place + config.max_sentence_length)

    found: list[tuple[int, int, list[int]]] = []  # the first and last written word of each, and its places
    for place in (
        place for place, each in enumerate(encoding.sequence_ids) if each == side and place in read
    ):
        first = bisect_right(ends, offsets[place][0])  # a piece that is only a space joins the next word
        last, places = max(bisect_left(starts, offsets[place][1]) - 1, first), [place]
        if found and first <= found[-1][1]:
            first, _, earlier = found.pop()
            places = earlier + places
        if last < len(written):
            found.append((first, last, places))

    shift = len(config.opening_ids) - first_place
    return [
        Word(text[starts[first] : ends[last]], places, slice(places[0] + shift, places[-1] + shift + 1))
        for first, last, places in found
    ]
