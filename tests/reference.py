"""The paper's equations, one word and one perspective at a time. The oracle for every fast path."""

from collections import namedtuple
from itertools import pairwise

import torch

PRIME = 2**31 - 1
Word = namedtuple("Word", "key vector spelling traits")


def lstm(weights, prefix, inputs):
    w_ih, w_hh, b_ih, b_hh = (
        weights[f"{prefix}.{n}_l0"] for n in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    hidden = cell = torch.zeros(w_hh.shape[1], dtype=w_hh.dtype)
    states = []
    for x in inputs:
        i, f, g, o = (w_ih @ x + b_ih + w_hh @ hidden + b_hh).chunk(4)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        hidden = o.sigmoid() * cell.tanh()
        states.append(hidden)
    return states


def bilstm(weights, name, inputs):
    prefix = f"backbone.{name}.directions"
    return lstm(weights, f"{prefix}.0", inputs), lstm(weights, f"{prefix}.1", inputs[::-1])[::-1]


def cos(a, b):
    return a @ b / (a.norm() * b.norm()).clamp(min=1e-12)


def f(a, b, perspectives):
    return torch.stack([cos(w * a, w * b) for w in perspectives])


def scramble(number):
    number = (number * 1_103_515_245 + 12_345) % PRIME
    for offset in (362_436_069, 521_288_629):
        number = (number * number + offset) % PRIME
    return number


def random_vector(key, size):
    uniform = torch.tensor([key * scramble(column) % PRIME for column in range(size)]).float() / PRIME
    return ((2 * uniform - 1) * (6 * (3 / size) ** 0.5)).double()


def spelling_vector(spelled, size):
    letters = [256, spelled[0], *(byte for byte in spelled[1:] if byte not in b"-/"), 256]
    ngrams = [512 * a + b for a, b in pairwise(letters)]
    ngrams += [
        2**27 + 2**18 * a + 512 * b + c for a, b, c in zip(letters, letters[1:], letters[2:], strict=False)
    ]
    vector = torch.zeros(size).double()
    for sign, column in (divmod(scramble(ngram), size) for ngram in ngrams):
        vector[column] += 1 if sign % 2 else -1
    return vector / max(vector.norm(), 1)


def read_word(weights, config, vocabulary, word):
    spelled = word.encode()
    if word in vocabulary:
        index, spelled = vocabulary[word], spelled[: config.max_word_length]
        key, vector = PRIME + index, weights["backbone.words.vectors.weight"][index] * config.word_scale
        if (row := index - (config.vocab_size - config.num_learned_words) + 1) > 0:
            vector = vector + weights["backbone.words.offsets.weight"][row]
    else:
        key = sum(scramble(256 * place + byte) for place, byte in enumerate(spelled)) % PRIME
        size = config.word_size
        vector = 6 * spelling_vector(spelled, size) if config.spelling_size else random_vector(key, size)
    commonness = 0
    if config.num_hashed_words:
        counters, number = weights["backbone.words.hashed.counters"], scramble(key + 1)
        commonness = min(int(counters[each % 2**14]) for each in (number, number // 2**14)) / 255
        offsets = weights["backbone.words.hashed.offsets"]
        vector = vector + commonness * offsets[scramble(key) % config.num_hashed_words]
    if config.char_hidden_size:
        letters = [weights["backbone.words.characters.weight"][b] for b in spelled[: config.max_word_length]]
        vector = torch.cat([vector, lstm(weights, "backbone.words.character_lstm.directions.0", letters)[-1]])
    like_a_code = any(byte in b"0123456789" for byte in spelled) * min(len(spelled), 10) / 10
    traits = [1 - commonness, (1 - commonness) * like_a_code, word not in vocabulary]
    spelling = spelling_vector(spelled, config.spelling_size) if config.spelling_size else None
    return Word(key, vector, spelling, torch.tensor(traits, dtype=torch.float64))


def word_features(config, word, others):
    one = torch.ones(()).double()
    cosines = torch.stack([one if word.key == each.key else cos(word.vector, each.vector) for each in others])
    exact = (cosines.max() > 0.9999).double()
    features = torch.stack([exact, cosines.max(), cosines.mean()])
    if not config.spelling_size:
        return features
    spelled = [one if word.key == each.key else word.spelling @ each.spelling for each in others]
    best = max(spelled)
    misspelt_there = max(value * each.traits[2] for value, each in zip(spelled, others, strict=True)) * (
        1 - exact
    )
    traits = word.traits
    return 4 * torch.cat(
        [features, torch.stack([best, misspelt_there]), traits, traits * exact, traits * best]
    )


def match(config, strategy, word, other, final, w):
    alphas = [cos(word, each) for each in other]
    weighted = torch.stack([alpha * each for alpha, each in zip(alphas, other, strict=True)])
    if strategy == "full":
        return f(word, final, w)
    if strategy == "max_pooling":
        return torch.stack([f(word, each, w) for each in other]).max(0).values
    if strategy == "attentive":
        return f(word, weighted.sum(0) / sum(alphas).abs(), w)
    if config.max_attentive_mode == "elementwise":
        return f(word, weighted.max(0).values, w)
    return f(word, other[torch.stack(alphas).argmax()], w)


def sentence_vector(weights, config, words, context, other_words, other_context):
    inputs = []
    for i, word in enumerate(words):
        parts = []
        for direction, other in enumerate(other_context):
            final = other[0] if direction else other[-1]
            for name in config.strategies:
                w = weights[f"backbone.matching.weights.{name}"][direction]
                parts.append(match(config, name, context[direction][i], other, final, w))
        if config.word_features:
            parts.append(word_features(config, word, other_words))
        if config.aggregate_context:
            parts += [context[0][i], context[1][i]]
        inputs.append(torch.cat(parts))
    forwards, backwards = bilstm(weights, "aggregation", inputs)
    if config.aggregation == "max":
        return torch.cat([torch.stack(forwards).max(0).values, torch.stack(backwards).max(0).values])
    return torch.cat([forwards[-1], backwards[0]])


def reference_logits(model, vocabulary, first, second):
    """`first` and `second` are lists of words, and `vocabulary` gives the known words' ids."""
    weights, config = model.state_dict(keep_vars=True), model.config
    sides = []
    for sentence in (first, second):
        words = [
            read_word(weights, config, vocabulary, word) for word in sentence[: config.max_sentence_length]
        ]
        sides.append((words, bilstm(weights, "context", [word.vector for word in words])))
    vectors = [sentence_vector(weights, config, *sides[0], *sides[1])] * config.match_first
    vectors += [sentence_vector(weights, config, *sides[1], *sides[0])] * config.match_second

    def head(parts):
        hidden = (weights["head.dense.weight"] @ torch.cat(parts) + weights["head.dense.bias"]).tanh()
        return weights["head.output.weight"] @ hidden + weights["head.output.bias"]

    return (head(vectors) + head(vectors[::-1])) / 2 if config.symmetric else head(vectors)
