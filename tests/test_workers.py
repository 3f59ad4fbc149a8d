"""Results, their order and memory do not depend on the number of cores."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import ROOT, ROWS, run_python
from numpy.testing import assert_allclose

from bimpm_hf import Index, Matcher
from bimpm_hf.runtime import scoring
from bimpm_hf.runtime.workers import in_parallel
from bimpm_hf.search import spelling

PAIRS = [row[:2] for row in ROWS]
TEXTS = [pair[1] for pair in PAIRS]
MODELS = [
    ROOT / "tests" / name
    for name in ("format_2", "format_2_stages", "format_2_encoder", "format_2_encoder_stages")
]


@pytest.fixture
def three_threads():
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


def test_tasks_run_at_once_in_order_and_only_a_few_ahead(three_threads):
    meeting, taken = threading.Barrier(3, timeout=20), []

    def items():
        for item in range(30):
            taken.append(item)
            yield item

    def task(item):
        meeting.wait() if item < 3 else None
        return sum(in_parallel(abs, [-item, item, 1])), torch.get_num_threads()

    results = in_parallel(task, items())
    assert (next(results), len(taken)) == ((1, 1), 4)
    assert list(results) == [(2 * item + 1, 1) for item in range(1, 30)]
    with ThreadPoolExecutor(1) as new:
        assert new.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_an_error_in_a_task_reaches_the_caller(three_threads):
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda item: list(in_parallel(lambda x: 1 / x, [1, item])), [3, 2, 0, 1]))


@pytest.mark.parametrize("model", MODELS)
def test_more_cores_and_many_callers_give_the_same_results(model, monkeypatch, request):
    monkeypatch.setattr(scoring, "CHUNK_CHARACTERS", 8000)
    monkeypatch.setattr(spelling, "STEP_QUERIES", 7)
    matcher = Matcher(model)
    index = Index(TEXTS, matcher)

    def work(start):
        ranked = matcher.rank(TEXTS[start], TEXTS[start:100])
        (*_, found) = index.search(TEXTS[start : start + 20], threshold=-np.inf)
        return [*matcher.predict(PAIRS[start:]).ravel(), *(hit["score"] for hit in ranked + found)]

    expected = [work(start) for start in range(4)]
    request.getfixturevalue("three_threads")
    with ThreadPoolExecutor(4) as callers:
        for found, wanted in zip(callers.map(work, range(4)), expected, strict=True):
            assert_allclose(found, wanted, atol=1e-5)


def test_it_serves_after_a_fork_and_after_the_main_thread_has_ended():
    program = f"""
import multiprocessing, threading, bimpm_hf
matcher = bimpm_hf.Matcher({str(MODELS[1])!r})

def serve():
    print(len(matcher.predict([("my order " * n, "where") for n in range(90)])), flush=True)

serve()
if "fork" in multiprocessing.get_all_start_methods():
    (child := multiprocessing.get_context("fork").Process(target=serve)).start()
    child.join()
else:
    serve()
threading.Thread(target=lambda: (threading.main_thread().join(), serve())).start()
"""
    assert run_python("-c", program, env=os.environ | {"OMP_NUM_THREADS": "2"}).stdout.split() == ["90"] * 3
