"""Layer 1: a vector for each word."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .compatibility import fingerprint
from .configuration_pair import PairConfig
from .hashed_words import HashedWords
from .parsing import Letters, parse_words
from .ragged import Ragged, Spans, precise, take, where_true
from .recurrent import LSTM
from .spelling import CODE_LENGTH, PRIME, code_lengths, hash_words, ngram_counts, random_vectors
from .typos import with_typos
from .vocabulary import FIRST_WORD, tokens_for

WORD_NORM = 6.0  # about GloVe's, for which the paper's sizes and rates were chosen

# All that the layer knows of some words, a row each: a `vector`, and a `key` that is equal for equal words.
# With spelling vectors, also a unit `spelling` and three `traits`: rare, like a code, unknown.
Entries = dict[str, Tensor]


@dataclass
class Words(Ragged):
    """Sentences of word vectors. `rows` also index `entries`."""

    entries: Entries


def known_keys(ids: Tensor) -> Tensor:
    """Above any hash, which is an unknown word's key."""
    return ids + PRIME


class WordLayer(nn.Module):
    """A word's vector, with any trained offsets, joined to the last state of an LSTM over its characters."""

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.config = config
        self.output_size = config.word_size + config.char_hidden_size
        self.vectors = nn.Embedding(config.vocab_size, config.word_size)
        if config.num_learned_words:
            self.offsets = nn.Embedding(config.num_learned_words + 1, config.word_size, padding_idx=0)
        if config.num_hashed_words:
            self.hashed = HashedWords(config.num_hashed_words, config.word_size)
        if config.reads_spellings:
            self.spellings = nn.Buffer(
                torch.zeros(config.vocab_size, config.max_word_length, dtype=torch.uint8)
            )
        if config.char_hidden_size:
            self.characters = nn.Embedding(256, config.char_size)
            self.character_lstm = LSTM(config.char_size, config.char_hidden_size, bidirectional=False)

    def forward(self, ids: Tensor) -> Words:
        """Read a run of ids in which `SEP` ends each sentence."""
        parsed = parse_words(ids, self.config.max_sentence_length)
        if self.training and self.config.typo_rate and self.config.spelling_size:
            parsed = with_typos(parsed, self.spellings, self.config.typo_rate)
        distinct, known_rows = parsed.ids.unique(return_inverse=True)
        known, unknown = self.known(distinct), self.unknown(parsed.letters)
        entries = {name: torch.cat([known[name], unknown[name]]) for name in known}
        if self.training and self.config.word_noise:
            entries["vector"] = entries["vector"] + self.noise(entries["key"])
        rows = torch.where(parsed.unknown > 0, parsed.unknown + known["key"].shape[0], known_rows)
        return Words(entries["vector"], rows, parsed.spans, entries)

    def known(self, ids: Tensor) -> Entries:
        vectors = self.vectors(ids) * self.config.word_scale
        if self.config.num_learned_words:
            last_frozen = self.config.vocab_size - self.config.num_learned_words - 1
            vectors = vectors + self.offsets((ids - last_frozen).clamp(min=0))
        letters = Letters.from_padded(take(self.spellings, ids)) if self.config.reads_spellings else None
        return self.entries(vectors, known_keys(ids), letters)

    def unknown(self, letters: Letters) -> Entries:
        """Made from spellings alone, so that a name never seen before still matches itself."""
        keys, size = hash_words(letters), self.config.word_size
        if self.config.spelling_size:
            vectors = WORD_NORM * self.spelling_vectors(letters, size)
        else:
            vectors = random_vectors(keys, size, WORD_NORM)
        return self.entries(vectors.to(self.vectors.weight.dtype), keys, letters)

    def entries(self, vectors: Tensor, keys: Tensor, letters: Letters | None) -> Entries:
        """Add what known and unknown words get alike."""
        config, commonness = self.config, torch.zeros_like(vectors[:, 0])
        if config.num_hashed_words:
            offsets, commonness = self.hashed(keys)
            vectors = vectors + offsets
        if letters and config.char_hidden_size:
            vectors = torch.cat(
                [vectors, self.read_characters(letters.padded(config.max_word_length))], dim=1
            )
        entries = {"vector": vectors, "key": keys}
        if letters and config.spelling_size:
            spellings = entries["spelling"] = self.spelling_vectors(letters, config.spelling_size)
            rare = 1 - commonness.to(spellings.dtype)
            traits = rare, rare * code_lengths(letters) / CODE_LENGTH, (keys < PRIME).to(rare.dtype)
            entries["traits"] = torch.stack(traits, dim=1)
        return entries

    def spelling_vectors(self, letters: Letters, size: int) -> Tensor:
        """Of unit length. Similar spellings have a high cosine."""
        counts = precise(ngram_counts(letters, size).to(self.vectors.weight.dtype))
        return nn.functional.normalize(counts)

    def noise(self, keys: Tensor) -> Tensor:
        """Alike for equal words: one still matches itself, but its topic is harder to memorise."""
        distinct, rows = keys.unique(return_inverse=True)
        spread = self.config.word_noise * WORD_NORM / self.config.word_size**0.5
        noise = self.vectors.weight.new_empty(len(distinct), self.config.word_size).normal_(std=spread)
        return nn.functional.pad(take(noise, rows), (0, self.config.char_hidden_size))

    def read_characters(self, spellings: Tensor) -> Tensor:
        """The character LSTM's last state for each row of zero-padded bytes."""
        present = (spellings != 0) | (torch.arange(spellings.shape[1], device=spellings.device) == 0)
        spans = Spans.end_to_end(present.long().sum(1))
        letters = Ragged(self.characters.weight, take(spellings.flatten(), where_true(present)), spans)
        states = self.character_lstm(letters)
        return take(states.table, take(states.rows, spans.ends)[:, 0])

    @torch.no_grad()
    def set_vocabulary(self, words: Sequence[str], vectors: Tensor) -> None:
        """Store the known words, and tie the model to the tokenizer that has them."""
        ids = slice(FIRST_WORD, FIRST_WORD + len(words))
        self.vectors.weight[ids] = vectors
        if self.config.reads_spellings:
            self.spellings[ids] = Letters.of(words).padded(self.config.max_word_length)
        self.config.vocabulary_fingerprint = fingerprint(tokens_for(words))

    def grow(self, added: int) -> None:
        """Follow `vectors`, which has gained rows. New words are learned, from their vectors on."""
        config = self.config
        config.num_learned_words = max(config.num_learned_words + added, 0)
        kept = self.offsets.weight if hasattr(self, "offsets") else torch.zeros_like(self.vectors.weight[:1])
        offsets = nn.functional.pad(kept.detach(), (0, 0, 0, config.num_learned_words + 1 - len(kept)))
        self.offsets = nn.Embedding.from_pretrained(offsets, freeze=False, padding_idx=0)
        if not config.num_learned_words:
            del self.offsets
        if config.reads_spellings:
            self.spellings = nn.Buffer(nn.functional.pad(self.spellings, (0, 0, 0, added)))
