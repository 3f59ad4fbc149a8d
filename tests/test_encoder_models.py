"""A model on an encoder reads as that encoder does. `test_contract.py` has what it shares with all models."""

import re
from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from encoders import KINDS, random_model_on, save_encoder
from helpers import PAIRS, PAIRS_FILE, ROWS, encode, load, logits_of, save
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer, pipeline

from bimpm_hf import Matcher, export, load_pairs
from bimpm_hf.runtime.encoded import EncodedArrays
from bimpm_hf.runtime.sentences import FIRST, SECOND

PROMPTS = {"query": "query: ", "document": "passage: "}
TEXTS = [*(row[0] for row in ROWS[:20]), "where is my order " * 30, "退款 zzyzx"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives the folders of an encoder and of a ranker on it."""

    @cache
    def build(kind="bert", prompted=False, pooling="mean"):
        folder = tmp_path_factory.mktemp(kind)
        settings = {"prompts": PROMPTS, "max_seq_length": 40, "pooling": pooling} if prompted else {}
        encoder = save_encoder(folder / "encoder", kind, **settings)
        return encoder, save(
            *random_model_on(encoder, load_pairs(PAIRS_FILE, task="ranking")), folder / "model"
        )

    return build


def vectors_of(matcher, texts, sides):
    encoded, places = matcher.scorer.encode(texts, sides=sides)
    return matcher.scorer.engine.sentence_vectors(encoded)[places]


@pytest.mark.parametrize("kind", KINDS)
def test_each_sentence_gets_the_encoders_own_states(built, kind):
    encoder, folder = built(kind)
    original, original_tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    matcher = Matcher(folder)
    encoded, places = matcher.scorer.encode(TEXTS)
    arrays = matcher.scorer.engine.to_arrays(encoded)
    limit = 62 if kind in ("mpnet", "roberta", "xlm-roberta") else 64
    for text, place in zip(TEXTS, places, strict=True):
        ids = original_tokenizer(text, truncation=True, max_length=limit, return_tensors="pt").input_ids
        with torch.no_grad():
            outputs = original(ids, output_hidden_states=True)
        own = arrays.select(np.array([place])).columns
        assert own["ids"].tolist() == ids[0].tolist()
        expected = torch.cat([outputs.hidden_states[1], outputs.last_hidden_state], dim=2)[0]
        assert_allclose(own["states"], expected, atol=2e-5)
    assert_allclose(matcher.logits(PAIRS), logits_of(*load(folder), PAIRS), atol=1e-4)


@pytest.mark.parametrize(("kind", "pooling"), [("bert", "cls"), ("roberta", "mean"), ("xlm-roberta", "mean")])
def test_prompts_limit_and_pooling_are_those_of_sentence_transformers(built, kind, pooling):
    encoder, folder = built(kind, True, pooling)
    original, matcher = SentenceTransformer(str(encoder)), Matcher(folder)
    for sides, theirs in ((FIRST, original.encode_query), (SECOND, original.encode_document)):
        assert_allclose(
            vectors_of(matcher, TEXTS, sides), theirs(TEXTS, normalize_embeddings=True), atol=1e-5
        )

    pairs = [*PAIRS, (TEXTS[0], TEXTS[0]), (TEXTS[-2], TEXTS[-2])]
    scores = matcher.predict(pairs)
    assert_allclose(CrossEncoder(str(folder)).predict(pairs), scores, atol=1e-4)
    piped = pipeline("text-classification", str(folder))([{"text": a, "text_pair": b} for a, b in pairs])
    assert_allclose([result["score"] for result in piped], scores, atol=1e-4)
    ranked = {hit["corpus_id"]: hit["score"] for hit in matcher.rank(TEXTS[0], TEXTS)}
    expected = matcher.predict([(TEXTS[0], text) for text in TEXTS])
    assert_allclose([ranked[index] for index in range(len(TEXTS))], expected, atol=1e-5)


def test_pairs_of_peers_both_get_the_query_prompt(built):
    encoder, _ = built("bert", True, "cls")
    tokenizer = random_model_on(encoder)[1]
    prompted = AutoTokenizer.from_pretrained(encoder).tokenize("query: my order")
    assert tokenizer("my order", "my order").tokens() == 2 * [*prompted, tokenizer.sep_token]


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_no_text_ends_a_sentence_or_counts_as_padding(built, kind):
    folder = built(kind)[1]
    tokenizer, text = AutoTokenizer.from_pretrained(folder), "[SEP] </s> <pad> [PAD] [end of text] [no piece]"
    ids = tokenizer(text, text).input_ids
    assert (ids.count(tokenizer.sep_token_id), ids.count(tokenizer.pad_token_id)) == (2, 0)
    assert Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text, text).ids == ids


def test_predict_and_rank_encode_each_distinct_sentence_once(built):
    matcher, read = Matcher(built()[1]), []
    transformer = matcher.scorer.engine.model.backbone.words.encoder.transformer
    transformer.register_forward_pre_hook(lambda _, given: read.append(len(given[0])))
    texts = [f"{index} " + " " * 2000 + "order" for index in range(20)]  # their pairs have 1.6 MB of text
    matcher.predict([(a, b) for a in texts for b in texts])
    assert sum(read) == 20
    for query in ("one", "two", "three"):
        matcher.rank(query, texts)
    assert sum(read) == 20 + 20 + 3


def test_encoded_sentences_can_be_picked_and_joined(built):
    matcher = Matcher(built()[1])
    engine, (encoded, _) = matcher.scorer.engine, matcher.scorer.encode(["my order", "a refund please", "no"])
    arrays = engine.to_arrays(encoded)
    again = engine.from_arrays(
        EncodedArrays.join([arrays.select(np.array([2])), arrays.select(np.array([1, 0]))])
    )
    logits = engine.logits(again, np.array([0, 2]), again, np.array([1, 1]))
    assert_allclose(
        logits, matcher.logits([("no", "a refund please"), ("my order", "a refund please")]), atol=1e-5
    )


@pytest.mark.parametrize(("kind", "pooling"), [("bert", "cls"), ("roberta", "mean"), ("xlm-roberta", "mean")])
def test_explanations_go_by_whole_words(built, kind, pooling):
    matcher = Matcher(built(kind, True, pooling)[1])
    words, other = ["Where", "is", "my", "unopened", "order"], "unopened box, where?"
    explanation = matcher.explain("  ".join(words) if kind == "bert" else " ".join(words), other)
    assert explanation.words == [words, ["unopened", "box", ",", "where", "?"]]
    without = matcher.predict([(" ".join(w for w in words if w != word), other) for word in words])
    assert_allclose(explanation.effects[0], explanation.score - without, atol=1e-5)
    assert np.shape(explanation.alignment) == (5, 5)
    assert 10 < len(matcher.explain("my " * 100, "").words[0]) < 40


def test_a_word_aligns_with_itself(built):
    text = "where is my unopened order"
    alignment = np.array(Matcher(built()[1]).explain(text, text).alignment)
    assert_allclose(alignment.diagonal(), 1, atol=1e-5)
    assert (alignment < 0.9999).sum() == 20


def test_an_unfrozen_encoder_gets_gradients_and_dropout(built):
    folder = built()[1]
    for freeze in (True, False):
        model, tokenizer = load(folder, freeze_encoder=freeze)
        transformer = model.train().backbone.words.encoder.transformer
        model(**encode(tokenizer, PAIRS)).logits.sum().backward()
        assert {weight.grad is None for weight in transformer.parameters()} == {freeze}
        assert transformer.training is not freeze


def test_an_int8_export_scores_alone_and_keeps_encoded_sentences(built, tmp_path):
    folder = built("xlm-roberta", True, "mean")[1]
    export(folder, tmp_path / "export", int8=True)
    original, exported = Matcher(folder), Matcher(tmp_path / "export")
    expected = original.logits(PAIRS)
    assert np.median(np.abs(exported.logits(PAIRS) - expected)) < 0.1 * expected.std()
    alone = np.concatenate([exported.logits([pair]) for pair in PAIRS])
    assert np.median(np.abs(alone - exported.logits(PAIRS))) < 1e-5
    assert_allclose(vectors_of(exported, TEXTS, SECOND), vectors_of(original, TEXTS, SECOND), atol=0.02)
    assert exported.rank("my order", TEXTS)[0]["score"] == pytest.approx(
        original.rank("my order", TEXTS)[0]["score"], abs=0.02
    )

    tokenizer = Tokenizer.from_file(str(tmp_path / "export" / "tokenizer.json"))
    tokenizer.enable_padding()
    input_ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(PAIRS)])
    logits = onnxruntime.InferenceSession(tmp_path / "export" / "model.onnx").run(
        None, {"input_ids": input_ids}
    )[0]
    assert np.median(np.abs(logits - expected)) < 0.1 * expected.std()
    for graph in (tmp_path / "export").glob("*.onnx"):
        assert not re.search(rb"site-packages|bimpm_hf/", graph.read_bytes())
