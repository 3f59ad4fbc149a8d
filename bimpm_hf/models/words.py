"""Layer 1: a vector for each word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .compatibility import fingerprint
from .configuration_pair import PairConfig
from .parsing import Letters, parse_words
from .ragged import Ragged, Spans, take, where_true
from .recurrent import LSTM
from .spelling import hash_words, random_vectors
from .vocabulary import FIRST_WORD, tokens_for

WORD_NORM = 6.0  # about GloVe's, for which the paper's sizes and rates were chosen


class Entries(NamedTuple):
    """All that the layer knows of some words, a row each."""

    vectors: Tensor  # (rows, width)
    keys: Tensor  # (rows,): equal for equal words


@dataclass
class Words(Ragged):
    """Sentences of word vectors. `rows` also index `entries`."""

    entries: Entries


def unknown_vectors(words: Sequence[str], size: int) -> Tensor:
    """What the word layer makes of these words while they are outside its vocabulary."""
    return random_vectors(hash_words(Letters.of(words)), size, WORD_NORM)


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

    def forward(self, ids: Tensor) -> Words:
        """Read a run of ids in which `SEP` ends each sentence."""
        parsed = parse_words(ids, self.config.max_sentence_length)
        known, known_rows = self.known(parsed.ids)
        unknown = self.unknown(parsed.letters)
        entries = Entries(*map(torch.cat, zip(known, unknown, strict=True)))
        rows = torch.where(parsed.unknown > 0, parsed.unknown + known.keys.shape[0], known_rows)
        return Words(entries.vectors, rows, parsed.spans, entries)

    def known(self, ids: Tensor) -> tuple[Entries, Tensor]:
        """The entries of the distinct `ids`, and each id's row among them."""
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
            vectors = torch.cat([vectors, self.read_characters(take(self.spellings, distinct).long())], dim=1)
        return Entries(vectors, -1 - distinct), rows

    def unknown(self, letters: Letters) -> Entries:
        """Made from spellings alone, so that a name never seen before still matches itself."""
        hashes = hash_words(letters)
        vectors = random_vectors(hashes, self.config.word_size, WORD_NORM).to(self.vectors.weight.dtype)
        if self.config.char_hidden_size:
            spellings = letters.padded(self.config.max_word_length)
            vectors = torch.cat([vectors, self.read_characters(spellings)], dim=1)
        return Entries(vectors, hashes)

    def read_characters(self, spellings: Tensor) -> Tensor:
        """The character LSTM's last state for each row of zero-padded bytes."""
        present = (spellings != 0) | (torch.arange(spellings.shape[1], device=spellings.device) == 0)
        spans = Spans.end_to_end(present.long().sum(1))
        letters = Ragged(self.characters.weight, take(spellings.flatten(), where_true(present)), spans)
        states = self.character_lstm(letters)
        return take(states.table, take(states.rows, spans.ends)[:, 0])

    @torch.no_grad()
    def set_words(self, first_id: int, words: Sequence[str], vectors: Tensor) -> None:
        """Store the words from `first_id` on. A whole vocabulary ties the model to its tokenizer."""
        ids = slice(first_id, first_id + len(words))
        self.vectors.weight[ids] = vectors
        if self.config.char_hidden_size:
            self.spellings[ids] = Letters.of(words).padded(self.config.max_word_length)
        self.config.vocabulary_fingerprint = (
            fingerprint(tokens_for(words)) if first_id == FIRST_WORD else None
        )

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
