import pytest
import torch
from helpers import WORDS, logits_of, random_model
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from torch.testing import assert_close
from transformers import AutoTokenizer

from bimpm_hf import BiMPMTokenizer
from bimpm_hf.models.vocabulary import FIRST_WORD, SEP
from bimpm_hf.runtime import kept_ids
from bimpm_hf.runtime.sentences import Sentences

TOKENIZER = BiMPMTokenizer.from_words(WORDS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Where is MY order?", "where is my order ?"),
        ("orders", "orders"),
        ("退款要多久", "退 款 要 多 久"),
        ("Nai\u0308ve café", "naïve café"),
        ("Где мой заказ", "где мой заказ"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("ok🙂❤️", "ok 🙂 ❤️"),
        ("don’t\u00a0stop\u200b\tnow", "don ' t stop now"),
        ("a [SEP] ▁b", "a [ sep ] _b"),
    ],
)
def test_text_survives_as_words(text, words):
    assert TOKENIZER.decode(TOKENIZER(text).input_ids, skip_special_tokens=True) == words


def test_a_known_word_is_one_id():
    assert TOKENIZER("Where is", "order").input_ids == [FIRST_WORD, FIRST_WORD + 1, SEP, FIRST_WORD + 3, SEP]


@given(st.lists(st.text() | st.text(" \t\u0301a退?i") | st.sampled_from(WORDS), min_size=16, max_size=20))
def test_tokenising_each_distinct_word_once_changes_nothing(texts):
    for some in (texts, texts[:2]):
        sentences = Sentences.encode(TOKENIZER.backend_tokenizer, some)
        expected = TOKENIZER(some).input_ids
        assert sentences.ids.tolist() == [index for ids in expected for index in ids]
        assert sentences.lengths.tolist() == [len(ids) for ids in expected]


def test_kept_ids_are_bounded_and_stay_right(monkeypatch):
    monkeypatch.setattr(kept_ids, "MAX_PIECES", 5)
    kept = kept_ids.KeptIds(TOKENIZER.backend_tokenizer)
    for text in ["Where is my order?", "a b c d e f g my order", "x" * 99, "where is it"] * 2:
        assert kept.encode([text])[0].tolist() == TOKENIZER(text).input_ids
        assert len(kept) <= 5 and "x" * 99 not in kept


def test_the_saved_file_alone_encodes_as_the_tokenizer_does(tmp_path):
    tokenizer, pair = BiMPMTokenizer.from_words(WORDS), ("my [SEP] order [PAD]", "where is it")
    expected = tokenizer(*pair).input_ids
    tokenizer(["my order"], padding="max_length", truncation=True, max_length=4)
    tokenizer.save_pretrained(tmp_path)
    assert Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(*pair).ids == expected
    assert AutoTokenizer.from_pretrained(tmp_path)(*pair).input_ids == expected


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncation_inside_a_spelled_word_leaves_the_rest_of_it(side):
    model, tokenizer = random_model()
    tokenizer.truncation_side = side
    cut = logits_of(model, tokenizer, [("abcdefgh", "my")], truncation="only_first", max_length=7)
    assert_close(cut, logits_of(model, tokenizer, [("efgh" if side == "left" else "abc", "my")]))


def test_added_tokens_are_whole_learnable_words(tmp_path):
    model, tokenizer = random_model(num_learned_words=2)
    before = logits_of(model, tokenizer, [("my parcels", "naïve 退")])
    assert tokenizer.add_tokens(["parcel", "My"]) == 1
    model.resize_token_embeddings(len(tokenizer))
    assert_close(logits_of(model, tokenizer, [("my parcels", "naïve 退")]), before)
    assert tokenizer("Parcel").input_ids == [len(tokenizer) - 1, SEP]

    model(**tokenizer("parcel", "my", return_tensors="pt")).logits.sum().backward()
    assert model.backbone.words.offsets.weight.grad[-1].any()
    assert not model.get_input_embeddings().weight.requires_grad
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert torch.equal(
        logits_of(*loaded, [("parcel", "my")]), logits_of(model, tokenizer, [("parcel", "my")])
    )
