"""Mined pairs, held-out queries and the measures of a search. No model is trained here."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import ndcg_score

from bimpm_hf import InputError, mine_pairs
from bimpm_hf.evaluation.metrics import ndcg
from bimpm_hf.evaluation.searches import fit_threshold, search_metrics
from bimpm_hf.pairs.matches import Matches
from bimpm_hf.pairs.texts import Texts
from bimpm_hf.search.neighbours import neighbour_pairs
from bimpm_hf.search.trial import Outcome
from bimpm_hf.training.search_splits import with_validation_queries

THINGS = ["kettle", "lamp", "oven", "clock", "radio", "fridge", "piano", "bicycle", "printer", "window"]
VERBS = ["wash", "mend", "sell", "paint", "insure", "deliver"]
FAQ = {f"How do I {verb} my {thing}?": verb for verb in VERBS for thing in THINGS}


def grouped(group_of):
    return Matches.of(Texts(list(group_of), list(group_of.values()), None, "the data"))


def test_pairs_of_groups_are_labelled_by_them_and_their_negatives_are_hard():
    rows = [{"text": text, "intent": intent} for text, intent in FAQ.items()]
    mined = mine_pairs(rows)["train"]
    pairs = list(zip(mined["text"], mined["text_pair"], strict=True))
    assert mined["label"] == [int(FAQ[a] == FAQ[b]) for a, b in pairs]
    assert len(set(pairs)) == len(pairs) and all(a != b for a, b in pairs)
    assert Counter(mined["label"]) == {1: 2 * len(FAQ), 0: 6 * len(FAQ)}
    same_thing = [a.split()[-1] == b.split()[-1] for a, b in pairs if FAQ[a] != FAQ[b]]
    assert np.mean(same_thing) > 0.3  # a tenth at random
    assert (
        mine_pairs(rows)["train"].to_dict() == mined.to_dict() != mine_pairs(rows, seed=1)["train"].to_dict()
    )


def test_known_and_likely_matches_are_never_negatives():
    matches = [
        ("red kettle", "kettle in red"),
        ("red kettle", "scarlet kettle"),
        ("kettle in red", "a kettle, coloured red"),  # so that matches the first query too
        ("pot for tea", "Scarlet kettle!"),  # a copy of a match
        ("blue kettle", "kettle in blue"),
        ("green lamp", "red kettle"),
    ]
    mined = mine_pairs(matches, task="matches")["train"]
    assert {(row["text_pair"], row["label"]) for row in mined if row["text"] == "red kettle"} == {
        ("kettle in red", 1),
        ("scarlet kettle", 1),
        ("kettle in blue", 0),
    }


def test_a_match_is_no_negative_in_either_order_however_many_duplicates_there_are():
    same = list(FAQ)[:25]
    mined = mine_pairs([*combinations(same, 2), *pairwise(list(FAQ)[25:])], task="matches")["train"]
    assert not [row for row in mined if row["label"] == 0 and {row["text"], row["text_pair"]} <= set(same)]


def test_matches_that_are_listed_both_ways_are_held_out_both_ways():
    texts = list(FAQ)
    answers = {text: [texts[row ^ 1]] for row, text in enumerate(texts)}
    parts = with_validation_queries(Matches(answers, texts), None, seed=0)
    train, validation = ({frozenset([q, *found]) for q, found in part.answers.items()} for part in parts)
    assert len(train) > 15 and len(validation) > 5 and train.isdisjoint(validation)


def test_held_out_texts_are_whole_and_each_group_gives_its_share():
    train, validation = with_validation_queries(grouped(FAQ | {"All alone": "alone"}), None, seed=0)
    assert sorted(train.queries + validation.queries) == sorted([*FAQ, "All alone"])
    assert train.collection == train.queries
    assert not any(validation.numbers[query] in validation.right_texts(query) for query in validation.queries)
    assert set(Counter(FAQ[query] for query in validation.queries).values()) <= {1, 2}
    assert {FAQ[query] for query in validation.queries} == set(VERBS)


def test_a_validation_split_loses_the_queries_of_training_and_hides_its_answers():
    train = Matches({"q1": ["a1"], "q2": ["a2"]}, ["a1", "a2", "a3", "a4"])
    train, validation = with_validation_queries(train, Matches({"q2": ["a4"], "q3": ["a3"]}, ["a3", "a4"]), 0)
    assert (train.collection, validation.answers) == (["a1", "a2", "a4"], {"q3": ["a3"]})
    assert sorted(validation.collection) == ["a1", "a2", "a3", "a4"]


@pytest.mark.parametrize(
    ("group_of", "message"),
    [(dict.fromkeys(FAQ, "one"), "two or more groups"), ({text: text for text in FAQ}, "each has only one")],
)
def test_groups_with_nothing_to_learn_are_refused(group_of, message):
    with pytest.raises(InputError, match=message):
        with_validation_queries(grouped(group_of), None, seed=0)


def test_neighbour_pairs_are_new_distinct_and_near():
    texts, known = list(FAQ), {frozenset(list(FAQ)[:2])}
    pairs = neighbour_pairs(texts, texts, 200, known, seed=0)
    keys = set(map(frozenset, pairs))
    assert len(keys) == len(pairs) == 200 and not keys & known and all(len(key) == 2 for key in keys)
    assert np.mean([FAQ[a] == FAQ[b] or a.split()[-1] == b.split()[-1] for a, b in pairs]) > 0.85
    assert len(neighbour_pairs(texts[:3], texts[:3], 200, set(), seed=0)) == 3


def test_ndcg_is_scikit_learns_with_ties_and_in_any_order():
    random = np.random.default_rng(0)
    scores, grades = random.integers(6, size=(2, 8, 15))
    grades[0] = 0  # this question does not count
    order = random.permutation(grades.size)
    columns = (values.ravel()[order] for values in (scores, grades, np.arange(8).repeat(15)))
    assert ndcg(*columns) == {"ndcg_at_10": pytest.approx(ndcg_score(grades[1:], scores[1:], k=10))}


def test_the_measures_of_a_search_by_hand():
    cases = [(["a"], "abc", 0.9), (["a", "c"], "bad", 0.4), (["z"], "abc", 0.8), ([], "abc", 0.5)]
    outcomes = [Outcome("", answers, list(found), score, score) for answers, found, score in cases]
    second = 1 / np.log2(3)
    assert search_metrics(outcomes, has_groups=False) == pytest.approx(
        {
            "first_hit": 1 / 3,
            "mrr": 0.5,
            "ndcg_at_10": (1 + second / (1 + second)) / 3,
            "no_match_roc_auc": 2 / 3,
        }
    )


@pytest.mark.parametrize(("gap", "expected"), [(8, 4), (3, 1.5), (1, 1 + norm.ppf(0.13))])
def test_a_threshold_balances_both_errors_but_answers_most_queries(gap, expected):
    matched = np.arange(20_000) % 2 == 1
    scores = np.random.default_rng(0).normal(gap * matched)
    assert fit_threshold(scores, matched) == pytest.approx(expected, abs=0.3 if gap > 3 else 0.05)


@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from(["x", "y", "z", ""])), min_size=1))
def test_the_right_texts_are_the_others_that_share_a_group(rows):
    matches = Matches.of(Texts(*map(list, zip(*rows, strict=True)), None, "rows"))
    for query in matches.queries:
        own = {group for text, group in rows if text == query and group}
        expected = {matches.numbers[text] for text, group in rows if group in own and text != query}
        assert set(matches.right_texts(query)) == expected
        assert set(np.flatnonzero(matches.are_right(query, np.arange(len(matches.texts))))) == expected
