"""Retrieval and grouping, apart from any model."""

import re
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from helpers import ROWS
from sklearn.preprocessing import normalize

from bimpm_hf.search import spelling
from bimpm_hf.search.clustering import Links, cluster


def grouped(table, threshold, neighbours=10):
    """Each text is linked to those that score highest with it."""
    near = np.argsort(-table, axis=1, kind="stable")[:, : neighbours + 1]
    pairs = {
        tuple(sorted((own, int(other)))) for own, row in enumerate(near) for other in row if other != own
    }
    first, second = np.array(sorted(pairs)).T
    return cluster(
        len(table), Links(first, second, table[first, second]), threshold, lambda p, q: table[p, q]
    )


def test_a_chain_of_near_matches_joins_no_distant_texts():
    places = np.arange(300)
    chosen, _ = grouped(1 - abs(places[:, None] - places) / 10, threshold=0.75)
    assert abs(chosen - places).max() <= 2
    assert 3 <= np.mean(list(Counter(chosen).values())) <= 5


@pytest.mark.parametrize("seed", range(10))
def test_each_text_matches_its_representative_which_stands_for_itself(seed):
    points = np.random.default_rng(seed).normal(size=(150, 1 + seed % 4))
    table = -np.linalg.norm(points[:, None] - points, axis=2)
    chosen, scores = grouped(table, threshold=-0.6)
    members = chosen != np.arange(150)
    assert members.any()
    assert (chosen[chosen] == chosen).all()
    assert np.isnan(scores[~members]).all()
    assert (scores[members] == table[members, chosen[members]]).all()
    assert scores[members].min() >= -0.6


@pytest.mark.parametrize("noise", [0, 0.05])
def test_clear_groups_are_found_whole_even_if_far_larger_than_a_texts_links(noise):
    random = np.random.default_rng(0)
    truth = random.permutation(np.repeat(np.arange(7), [1, 1, 2, 3, 11, 25, 400]))
    jitter = random.normal(size=(len(truth), len(truth))) * noise
    chosen, _ = grouped(0.1 + 0.8 * (truth[:, None] == truth) + (jitter + jitter.T) / 2, threshold=0.5)
    assert len(set(chosen)) == len(set(zip(chosen, truth, strict=True))) == 7


def test_retrieval_is_the_cosine_of_tf_idf(monkeypatch):
    monkeypatch.setattr(spelling, "FEATURE_BITS", 22)  # so that no two of these share a hash
    monkeypatch.setattr(spelling, "STEP_TEXTS", 7)
    monkeypatch.setattr(spelling, "STEP_QUERIES", 4)
    texts = [*(row[0] for row in ROWS[1:200:11] if "'" not in row[0] and "-" not in row[0]), "?", "a a a"]
    counts = []
    for words in (re.findall(r"\w+", text.lower()) for text in texts):
        line = f" {' '.join(words)} "
        found = Counter([*(line[at : at + 3] for at in range(len(line) - 2) if words), *zip(words)])
        counts.append(found + Counter({pair: count / 2 for pair, count in Counter(pairwise(words)).items()}))
    table = np.array([[each[feature] for feature in set().union(*counts)] for each in counts], dtype=float)
    rarity = np.log((1 + len(texts)) / (1 + (table > 0).sum(0))) + 1
    vectors = normalize(np.where(table > 1, 1 + np.log(table.clip(1)), table) * rarity)

    features = spelling.count_features(texts)
    cosines = np.zeros((len(texts), len(texts)))
    for row, (others, likeness) in zip(cosines, spelling.Postings(features).similar(features), strict=True):
        row[others] = likeness
    assert cosines == pytest.approx(vectors @ vectors.T, abs=1e-5)


def test_a_query_in_a_large_collection_follows_only_its_rare_features(monkeypatch):
    monkeypatch.setattr(spelling, "MAX_POSTINGS", 50)
    texts = [f"where is my order of {a}{b}{c}{a}{b}" for a, b, c in combinations("bcdfghjklmnpqrstvwxz", 3)]
    postings = spelling.Postings(spelling.count_features(texts))
    ((rows, likeness),) = postings.similar(spelling.count_features([texts[700]]))
    assert rows[likeness.argmax()] == 700
    assert len(rows) < len(texts) / 5
