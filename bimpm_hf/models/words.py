"""Layer 1: from token ids to one vector a word."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .configuration_pair import PairConfig
from .ragged import Ragged, Spans, take, where_true
from .recurrent import LSTM
from .vocabulary import FIRST_BYTE, FIRST_WORD, PAD, SEP, WORD_START

WORD_NORM = 6.0  # about GloVe's, for which the paper's sizes and rates were chosen
PRIME = 2**31 - 1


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


def scramble(numbers: Tensor) -> Tensor:
    """A fixed pseudo-random number below `PRIME` for each. Stored models depend on these constants."""
    numbers = (numbers * 1_103_515_245 + 12_345) % PRIME
    for offset in (362_436_069, 521_288_629):
        numbers = (numbers * numbers + offset) % PRIME
    return numbers


def spelling_vectors(byte_values: Tensor, places: Tensor, owners: Tensor, count: int, size: int) -> Tensor:
    """A random-looking vector of norm about `WORD_NORM` for each word, from its bytes and their places."""
    keys = owners.new_zeros(count).scatter_add(0, owners, scramble(256 * places + byte_values)) % PRIME
    uniform = (keys[:, None] * scramble(torch.arange(size, device=keys.device)) % PRIME).float() / PRIME
    return (2 * uniform - 1) * (WORD_NORM * (3 / size) ** 0.5)


def unknown_vectors(words: Sequence[str], size: int) -> Tensor:
    """What the word layer makes of these words while they are outside its vocabulary."""
    letters = [
        (byte, place, owner) for owner, word in enumerate(words) for place, byte in enumerate(word.encode())
    ]
    byte_values, places, owners = torch.tensor(letters, dtype=torch.long).view(-1, 3).T
    return spelling_vectors(byte_values, places, owners, len(words), size)


class WordLayer(nn.Module):
    """A word's vector, joined to the last state of an LSTM over its characters."""

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.config = config
        self.output_size = config.word_size + config.char_hidden_size
        self.vectors = nn.Embedding(config.vocab_size, config.word_size)
        if config.num_learned_words:
            self.offsets = nn.Embedding(config.num_learned_words + 1, config.word_size, padding_idx=0)
        if config.char_hidden_size:
            self.spellings = nn.Buffer(
                torch.zeros(config.vocab_size, config.max_word_length, dtype=torch.uint8)
            )
            self.characters = nn.Embedding(256, config.char_size)
            self.character_lstm = LSTM(config.char_size, config.char_hidden_size, bidirectional=False)

    def forward(self, ids: Tensor) -> Ragged:
        """Read a run of ids in which `SEP` ends each sentence."""
        is_end, is_byte = ids == SEP, (ids >= FIRST_BYTE) & (ids < FIRST_WORD)
        previous = nn.functional.pad(ids, (1, 0), value=SEP)[:-1]
        opens_sentence = previous == SEP
        # An empty sentence keeps its SEP, as one blank word. Truncation can leave bytes with no marker.
        opens_word = opens_sentence | ~(is_end | is_byte) | (is_byte & (previous >= FIRST_WORD))
        opens_unknown = opens_word & (is_byte | (ids == WORD_START))

        # Unknown words are numbered from 1, so that the table of them is never empty.
        unknown_number = opens_unknown.long().cumsum(0)
        markers = where_true(opens_unknown)
        first_bytes = nn.functional.pad(markers + (take(ids, markers) == WORD_START).long(), (1, 0))
        at_bytes = where_true(is_byte)
        owners = take(unknown_number, at_bytes)
        places = at_bytes - take(first_bytes, owners)
        unknown = self.unknown(take(ids, at_bytes) - FIRST_BYTE, places, owners, first_bytes.shape[0])

        words_so_far = opens_word.long().cumsum(0)
        boundaries = nn.functional.pad(take(words_so_far, where_true(is_end)), (1, 0))
        place_in_sentence = words_so_far - take(boundaries, opens_sentence.long().cumsum(0) - 1)
        at_words = where_true(opens_word & (place_in_sentence <= self.config.max_sentence_length))
        lengths = (boundaries[1:] - boundaries[:-1]).clamp(max=self.config.max_sentence_length)

        known, known_rows = self.known_table(take(ids, at_words))
        rows = torch.where(
            take(opens_unknown, at_words), take(unknown_number, at_words) + known.shape[0], known_rows
        )
        return Ragged(torch.cat([known, unknown]), rows, Spans.end_to_end(lengths))

    def known_table(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors of the distinct `ids`, and each id's row among them."""
        distinct, rows = ids.unique(return_inverse=True)
        vectors = self.vectors(distinct) * self.config.word_scale
        if self.config.num_learned_words:
            last_frozen = self.config.vocab_size - self.config.num_learned_words - 1
            vectors = vectors + self.offsets((distinct - last_frozen).clamp(min=0))
        if self.training and self.config.word_noise:
            # A word still matches itself in the other sentence, but its topic is harder to memorise.
            spread = self.config.word_noise * WORD_NORM / self.config.word_size**0.5
            vectors = vectors + spread * torch.randn_like(vectors)
        if self.config.char_hidden_size:
            vectors = torch.cat([vectors, self.spell(take(self.spellings, distinct).long())], dim=1)
        return vectors, rows

    def unknown(self, byte_values: Tensor, places: Tensor, owners: Tensor, count: int) -> Tensor:
        """Vectors made from spellings alone, so that a name never seen before still matches itself."""
        vectors = spelling_vectors(byte_values, places, owners, count, self.config.word_size)
        vectors = vectors.to(self.vectors.weight.dtype)
        if not self.config.char_hidden_size:
            return vectors
        width = self.config.max_word_length + 1  # the last column takes all bytes past the limit
        cells = owners * width + places.clamp(max=width - 1)
        spellings = owners.new_zeros(count * width).scatter(0, cells, byte_values).view(count, width)
        return torch.cat([vectors, self.spell(spellings[:, :-1])], dim=1)

    def spell(self, spellings: Tensor) -> Tensor:
        """The character LSTM's last state for each row of zero-padded bytes."""
        present = (spellings != 0) | (torch.arange(spellings.shape[1], device=spellings.device) == 0)
        spans = Spans.end_to_end(present.long().sum(1))
        letters = Ragged(self.characters.weight, take(spellings.flatten(), where_true(present)), spans)
        states = self.character_lstm(letters)
        return take(states.table, take(states.rows, spans.ends)[:, 0])

    @torch.no_grad()
    def set_words(self, first_id: int, words: Sequence[str], vectors: Tensor) -> None:
        """Store the vectors and spellings of the words from `first_id` on."""
        ids = slice(first_id, first_id + len(words))
        self.vectors.weight[ids] = vectors
        if self.config.char_hidden_size and words:
            width = self.config.max_word_length
            padded = bytearray().join(word.encode()[:width].ljust(width, b"\0") for word in words)
            self.spellings[ids] = torch.frombuffer(padded, dtype=torch.uint8).view(-1, width)

    def grow(self, added: int) -> None:
        """Follow `vectors`, which has gained rows. New words are learned, from their vectors on."""
        config = self.config
        config.num_learned_words = max(config.num_learned_words + added, 0)
        kept = self.offsets.weight if hasattr(self, "offsets") else torch.zeros_like(self.vectors.weight[:1])
        offsets = nn.functional.pad(kept.detach(), (0, 0, 0, config.num_learned_words + 1 - len(kept)))
        self.offsets = nn.Embedding.from_pretrained(offsets, freeze=False, padding_idx=0)
        if not config.num_learned_words:
            del self.offsets
        if config.char_hidden_size:
            self.spellings = nn.Buffer(nn.functional.pad(self.spellings, (0, 0, 0, added)))
