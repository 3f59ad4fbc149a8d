"""Words that know their spelling, and checkpoints that list no word of their training data."""

import json
from random import Random

import pytest
import torch
from helpers import PAIRS, PAIRS_FILE, ROOT, SPELLING, TINY, WORDS, load, logits_of, random_model
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from bimpm_hf import BiMPMTokenizer, Matcher, evaluate, new_model
from bimpm_hf.models.parsing import Letters
from bimpm_hf.models.typos import misspell
from bimpm_hf.training import fitting

FORMAT_1 = ROOT / "tests" / "format_1"
SECRETS = ["ottoline", "quillfeather", "hunter2", "4921"]
PRIVATE = [(f"{' '.join(SECRETS)} order {row}", f"my order {row // 2}", row % 2) for row in range(40)]


def entries_of(words):
    model, tokenizer = random_model(**SPELLING | {"spelling_size": 256, "word_size": 256})
    model.backbone.words.hashed.counters.zero_()
    read = model.backbone.words(torch.tensor(tokenizer(" ".join(words)).input_ids))
    assert len(read.rows) == len(words)
    return {name: column[read.rows] for name, column in read.entries.items()}


def test_similar_spellings_are_similar_whether_known_or_not():
    unknown = entries_of(["password", "pasword", "banana"])["vector"]
    cosines = torch.cosine_similarity(unknown[:1], unknown[1:])
    assert cosines[0] > 0.7 and abs(cosines[1]) < 0.25
    spellings = entries_of(["order", "ordder", "where"])["spelling"]
    assert spellings[0] @ spellings[1] > 0.7 > 0.4 > spellings[0] @ spellings[2]


def test_a_code_is_one_word_that_matches_its_variants():
    spellings = entries_of(["PS-LX350H", "pslx350h", "ps/lx-350h", "kdl-46v5100"])["spelling"]
    assert_close(spellings[1:3], spellings[:1].expand(2, -1))
    assert spellings[0] @ spellings[3] < 0.3
    tokenizer = BiMPMTokenizer.from_words(["well", "-", "known", "year", "5"], whole_codes=True)
    assert len(tokenizer("well-known 5-year", add_special_tokens=False).input_ids) == 6


@given(st.text("abcdefgh", min_size=5, max_size=15), st.integers(0, 100))
def test_a_typo_drops_doubles_or_swaps_one_letter(word, seed):
    torch.manual_seed(seed)
    found = bytes(misspell(Letters.of([word]).padded(16))[0].tolist()).rstrip(b"\0").decode()
    slips = [
        (word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at]) for at in range(len(word) - 1)
    ]
    assert found in {word[:at] + slip + word[at + 2 :] for at, each in enumerate(slips) for slip in each}


def test_a_word_counts_as_commoner_the_more_texts_have_it(vectors):
    rows = [
        (f"always {'often' * (row % 4 == 0)} n{row}", f"always {'seldom' * (row < 3)} m{row}", row % 2)
        for row in range(80)
    ]
    model, tokenizer = new_model(rows, vectors)
    read = model.eval().backbone.words(torch.tensor(tokenizer("always often seldom never").input_ids))
    always, often, seldom, never = read.entries["traits"][read.rows, 0].tolist()
    assert 0 == always < often < seldom == never == 1


@pytest.mark.parametrize("start", [{"preset": "paper"}, {"preset": "compact"}, {"from_model": FORMAT_1}])
def test_no_word_of_the_training_data_enters_a_checkpoint(train, start):
    _, folder = train(PRIVATE, epochs=1, **start)
    vocabulary = load(folder)[1].get_vocab()
    assert not [token for token in vocabulary if any(secret in token for secret in SECRETS)]
    for file in folder.iterdir():
        assert not [secret for secret in SECRETS[:3] if secret.encode() in file.read_bytes()], file.name


def test_a_number_leaves_no_trace_among_the_counters(vectors):
    other = [(text.replace("4921", "7730"), *rest) for text, *rest in PRIVATE]
    first, second = (new_model(rows, vectors)[0].backbone.words.hashed.counters for rows in (PRIVATE, other))
    assert first.any() and torch.equal(first, second)


def test_a_start_that_no_epoch_beats_keeps_its_counters(train, monkeypatch):
    monkeypatch.setattr(fitting, "quality", lambda metrics: 2)
    _, folder = train(PRIVATE, from_model=FORMAT_1.with_name("format_2"), epochs=1)
    tuned, start = (load(each)[0].backbone.state_dict() for each in (folder, FORMAT_1.with_name("format_2")))
    assert_close(tuned, start)


def test_the_vocabulary_does_not_depend_on_the_data(vectors):
    assert new_model(PRIVATE, vectors)[1].get_vocab() == new_model(PAIRS_FILE, vectors)[1].get_vocab()


def synonym_rows(words, count, seed):
    """Two words are duplicates if they are both in the first half of `words`, or both in the second."""
    random, half = Random(seed), len(words) // 2
    drawn = [(random.randrange(len(words)), random.randrange(len(words))) for _ in range(count)]
    return [
        (
            f"{words[a]} {' '.join(random.sample(WORDS[:7], 2))}",
            f"{words[b]} ?",
            int((a < half) == (b < half)),
        )
        for a, b in drawn
    ]


@pytest.mark.parametrize("start", [{"config": TINY}, {"from_model": FORMAT_1}])
def test_new_words_and_chinese_characters_are_learned(train, start, caplog):
    words = ["blorp", "钱", "snarf", "借", "zibble", "还"]
    _, folder = train(synonym_rows(words, 500, 0), epochs=12, learning_rate=0.02, **start)
    assert load(folder)[0].backbone.words.hashed.offsets.any()
    assert evaluate(folder, synonym_rows(words, 100, 1))["accuracy"] > 0.95


def test_a_model_of_format_1_keeps_its_scores_until_training_moves_them(train):
    _, folder = train(PRIVATE, from_model=FORMAT_1, epochs=1, learning_rate=1e-12)
    (tuned, tokenizer), (original, _) = load(folder), load(FORMAT_1)
    assert json.loads((folder / "config.json").read_bytes())["format_version"] == 2
    tuned.head = original.head  # calibration has scaled its own
    pairs = [*PAIRS, PRIVATE[0][:2]]
    assert_close(logits_of(tuned, tokenizer, pairs), logits_of(original, tokenizer, pairs))


def test_the_paper_preset_needs_only_format_1(train):
    _, folder = train(PAIRS_FILE, preset="paper", epochs=1)
    assert json.loads((folder / "config.json").read_bytes())["format_version"] == 1


def test_a_model_does_not_warn_of_text_like_its_own(train, caplog):
    rows = [(f"退钱要多久{row}", f"怎么还钱{row}", row % 2) for row in range(30)]
    _, folder = train(rows, epochs=1)
    Matcher(folder).predict([row[:2] for row in rows])
    assert "does not cover" not in caplog.text
