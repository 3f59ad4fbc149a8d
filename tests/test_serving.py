"""The example service, as a client meets it."""

import re
import subprocess
import sys

import pytest
import requests
from helpers import ROOT

from bimpm_hf import Matcher

MODEL = ROOT / "tests" / "format_2_stages"
TEXTS = ["how do i pay", "where is my ordr", "退款"]


@pytest.fixture(scope="module")
def post():
    command = [sys.executable, ROOT / "examples" / "serve.py", MODEL, "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, requests.Session() as client:
        address = next(
            found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line))
        )
        client.trust_env = False  # no proxy
        yield lambda route, **body: client.post(address + route, timeout=30, **body)
        server.terminate()


def test_predict_takes_a_pair_or_a_batch(post):
    matcher, pairs = Matcher(MODEL), [["my order", text] for text in TEXTS]
    batch = post("/predict", json={"inputs": pairs[:2]}).json()
    alone = post("/predict", json={"inputs": pairs[2]}).json()
    for found, row in zip([*batch, alone], matcher.predict(pairs), strict=True):
        assert [each["label"] for each in found] == [matcher.labels[at] for at in row.argsort()[::-1]]
        assert [each["score"] for each in found] == pytest.approx(sorted(row)[::-1], abs=1e-5)


def test_rerank_equals_rank(post):
    found = post("/rerank", json={"query": "my order", "texts": TEXTS, "return_text": True}).json()
    ranked = Matcher(MODEL).rank("my order", TEXTS, return_documents=True)
    assert found == [pytest.approx({"index": hit.pop("corpus_id"), **hit}, abs=1e-5) for hit in ranked]
    raw = post("/rerank", json={"query": "my order", "texts": TEXTS, "raw_scores": True}).json()
    assert [hit["index"] for hit in raw] == [hit["index"] for hit in found]


def test_bad_and_large_requests_are_refused(post):
    assert post("/predict", json={"inputs": "one text"}).status_code == 422
    assert post("/rerank", json={"query": "a", "texts": ["b" * 1_000_000]}).status_code == 413
    assert post("/rerank", data=iter([b"{}"])).status_code == 411
