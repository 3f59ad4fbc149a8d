import numpy as np
import torch
from helpers import SPELLING, WORDS, encode, logits_of, random_model
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import reference_logits
from torch.testing import assert_close

from bimpm_hf import BiMPMConfig, BiMPMForSequenceClassification
from bimpm_hf.models.configuration_bimpm import STRATEGIES
from bimpm_hf.models.dropout import Dropout
from bimpm_hf.models.grouping import group_by_length
from bimpm_hf.models.matching import Matching
from bimpm_hf.models.vocabulary import FIRST_WORD

VOCABULARY = {word: FIRST_WORD + index for index, word in enumerate(WORDS)}
ALL_WORDS = [*WORDS, "zzyzx", "ключ", "款", "x" * 40, "orders", "lx350h"]
sentences = st.lists(st.sampled_from(ALL_WORDS), min_size=1, max_size=6)


@st.composite
def configs(draw):
    sizes = (
        "word_size",
        "char_size",
        "hidden_size",
        "aggregation_size",
        "classifier_hidden_size",
        "max_word_length",
    )
    strategies = draw(st.just(STRATEGIES) | st.sets(st.sampled_from(STRATEGIES), min_size=1))
    sides = draw(st.sampled_from([{}, {"symmetric": True}, {"match_first": False}, {"match_second": False}]))
    return {
        **{name: draw(st.integers(3, 6)) for name in sizes},
        **{f"{name}_matching": name in strategies for name in STRATEGIES},
        **{
            name: draw(st.booleans())
            for name in ("word_features", "aggregate_context", "freeze_word_vectors")
        },
        **sides,
        "num_perspectives": draw(st.integers(1, 3)),
        "num_labels": draw(st.integers(1, 3)),
        "char_hidden_size": draw(st.sampled_from([3, 0])),
        "num_learned_words": draw(st.sampled_from([0, 4])),
        "num_hashed_words": draw(st.sampled_from([0, 5])),
        "spelling_size": draw(st.sampled_from([0, 16])),
        "word_scale": draw(st.sampled_from([1.0, 0.5])),
        "max_sentence_length": draw(st.sampled_from([512, 3])),
        "aggregation": draw(st.sampled_from(["last", "max"])),
        "max_attentive_mode": draw(st.sampled_from(["word", "elementwise"])),
    }


def both_ways(config, pairs):
    model, tokenizer = random_model(**config)
    inputs = encode(tokenizer, [(" ".join(first), " ".join(second)) for first, second in pairs])
    model.double()
    return model, inputs, torch.stack([reference_logits(model, VOCABULARY, *pair) for pair in pairs])


@settings(max_examples=40)
@given(configs(), st.lists(st.tuples(sentences, sentences), min_size=1, max_size=3))
def test_logits_and_gradients_equal_the_equations(config, pairs):
    model, inputs, expected = both_ways(config, pairs)
    with torch.no_grad():  # the hand-stepped LSTM
        assert_close(model(**inputs).logits, expected, atol=1e-9, rtol=0)
    logits = model(**inputs).logits
    assert_close(logits, expected, atol=1e-9, rtol=0)

    trained = [weight for weight in model.parameters() if weight.requires_grad]
    direction = torch.randn_like(expected)
    ours, theirs = (
        torch.autograd.grad(each, trained, direction, materialize_grads=True) for each in (logits, expected)
    )
    assert_close(ours, theirs, atol=1e-8, rtol=1e-8)


def test_a_batch_that_is_split_into_groups_equals_the_equations():
    random = np.random.default_rng(0)
    lengths = [(40, 1), (1, 30), *random.integers(1, 4, (24, 2))]
    pairs = [[list(random.choice(ALL_WORDS, length)) for length in pair] for pair in lengths]
    model, inputs, expected = both_ways({"num_perspectives": 2}, pairs)
    assert_close(model(**inputs).logits, expected, atol=1e-9, rtol=0)
    with torch.no_grad():
        assert_close(model(**inputs).logits, expected, atol=1e-9, rtol=0)


def test_codes_and_misspelt_words_equal_the_equations():
    pairs = [(["ps-lx350h", "33-1/3", "-", "my", "oder"], ["pslx350h", "order", "lx350", "/", "my"])]
    model, inputs, expected = both_ways(SPELLING | {"word_features": True}, pairs)
    assert_close(model(**inputs).logits, expected, atol=1e-9, rtol=0)


def test_the_bare_config_has_the_papers_sizes():
    model = BiMPMForSequenceClassification(BiMPMConfig(vocab_size=300))
    shapes = {name: tuple(weight.shape) for name, weight in model.named_parameters()}
    assert shapes["backbone.words.character_lstm.directions.0.weight_ih_l0"] == (4 * 50, 20)
    assert shapes["backbone.context.directions.1.weight_ih_l0"] == (4 * 100, 350)
    assert [shape for name, shape in shapes.items() if "matching" in name] == [(2, 20, 100)] * 4
    assert shapes["backbone.aggregation.directions.1.weight_ih_l0"] == (4 * 100, 160)
    assert shapes["head.dense.weight"] == (200, 400)


def test_a_zero_vector_has_cosine_zero_and_a_finite_gradient():
    matching = Matching(BiMPMConfig(hidden_size=3))
    for weight in matching.parameters():
        torch.nn.init.normal_(weight)
    zero, other, mask = torch.zeros(1, 2, 6, requires_grad=True), torch.randn(1, 2, 6), torch.ones(1, 2) > 0
    matched = torch.cat(matching(zero, other, mask, mask))
    matched.sum().backward()
    assert not matched.any()
    assert all(each.grad.isfinite().all() for each in (zero, *matching.parameters()))


def test_a_word_matches_itself_however_products_are_rounded(monkeypatch):
    model, tokenizer = random_model(word_features=True)
    pairs = [(" ".join(ALL_WORDS), " ".join(ALL_WORDS[::-1]))]
    expected = logits_of(model, tokenizer, pairs)
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda a, b: torch.matmul(tf32(a), tf32(b)))
    assert_close(logits_of(model, tokenizer, pairs), expected, atol=0.01, rtol=0)


def tf32(values):
    """Cut to ten bits, as a GPU may cut the inputs of a matrix product."""
    return (values.contiguous().view(torch.int32) & -(2**13)).view(torch.float32)


def test_without_spelling_vectors_unknown_words_get_unrelated_vectors_of_the_usual_norm():
    model, tokenizer = random_model(word_size=300, char_hidden_size=0)
    ids = tokenizer(" ".join(["abc", "acb", "bac", "abcd", *map(str, range(300))])).input_ids
    vectors = model.backbone.words(torch.tensor(ids)).words()
    assert (vectors.norm(dim=1) - 6).abs().max() < 1
    unit = torch.nn.functional.normalize(vectors)
    cosines = (unit @ unit.T).fill_diagonal_(0).abs()
    assert cosines.max() < 0.35
    assert cosines.mean() < 0.06


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(401, 499))
    assert abs((dropped == 0).float().mean() - 0.3) < 0.005
    assert abs(dropped.mean() - 1) < 0.01


@given(st.lists(st.tuples(st.integers(1, 90), st.integers(1, 90)), min_size=1, max_size=200))
def test_groups_hold_each_row_once_and_keep_their_limits(rows):
    lengths = np.array(rows)
    groups = list(group_by_length(lengths, max_words=150, max_padding=40))
    assert sorted(np.concatenate(groups)) == list(range(len(rows)))
    for group in (lengths[group] for group in groups if len(group) > 1):
        assert group.max(0).sum() * len(group) <= min(150, group.sum() + 40)
