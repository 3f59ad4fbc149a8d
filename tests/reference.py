"""The paper's equations, one word and one perspective at a time. The oracle for every fast path."""

import torch

from bimpm_hf.models.words import unknown_vectors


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
    return a @ b / (a.norm() * b.norm())


def f(a, b, perspectives):
    return torch.stack([cos(w * a, w * b) for w in perspectives])


def word_vector(weights, config, vocabulary, word):
    if word in vocabulary:
        index = vocabulary[word]
        vector = weights["backbone.words.vectors.weight"][index] * config.word_scale
        if (row := index - (config.vocab_size - config.num_learned_words) + 1) > 0:
            vector = vector + weights["backbone.words.offsets.weight"][row]
    else:
        vector = unknown_vectors([word], config.word_size)[0].double()
    if not config.char_hidden_size:
        return vector
    letters = [
        weights["backbone.words.characters.weight"][b] for b in word.encode()[: config.max_word_length]
    ]
    return torch.cat([vector, lstm(weights, "backbone.words.character_lstm.directions.0", letters)[-1]])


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
            cosines = torch.stack([cos(word, each) for each in other_words])
            exact = torch.tensor(any(torch.equal(word, each) for each in other_words)).double()
            parts.append(torch.stack([exact, cosines.max(), cosines.mean()]))
        if config.aggregate_context:
            parts += [context[0][i], context[1][i]]
        inputs.append(torch.cat(parts))
    forwards, backwards = bilstm(weights, "aggregation", inputs)
    if config.aggregation == "max":
        return torch.cat([torch.stack(forwards).max(0).values, torch.stack(backwards).max(0).values])
    return torch.cat([forwards[-1], backwards[0]])


def reference_logits(model, vocabulary, first, second):
    """`first` and `second` are lists of words, and `vocabulary` gives the known words' ids."""
    weights, config = dict(model.named_parameters()), model.config
    sides = []
    for sentence in (first, second):
        words = [
            word_vector(weights, config, vocabulary, word) for word in sentence[: config.max_sentence_length]
        ]
        sides.append((words, bilstm(weights, "context", words)))
    vectors = [sentence_vector(weights, config, *sides[0], *sides[1])] * config.match_first
    vectors += [sentence_vector(weights, config, *sides[1], *sides[0])] * config.match_second

    def head(parts):
        hidden = (weights["head.dense.weight"] @ torch.cat(parts) + weights["head.dense.bias"]).tanh()
        return weights["head.output.weight"] @ hidden + weights["head.output.bias"]

    return (head(vectors) + head(vectors[::-1])) / 2 if config.symmetric else head(vectors)
