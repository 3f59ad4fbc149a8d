import logging
import os
from pathlib import Path

import pytest
import torch
from helpers import MEMORISED, PAIRS_FILE, TINY, write_vectors
from hypothesis import settings

import bimpm_hf

os.environ["OMP_NUM_THREADS"] = "1"  # for subprocesses too: the tests themselves run in parallel
torch.set_num_threads(1)
# pytest gives handlers to loggers that do not propagate, and with one, torch records all that an export does.
logging.getLogger("torch.__trace").propagate = True
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the benchmark data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    return write_vectors(tmp_path_factory.mktemp("vectors") / "vectors.txt")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, vectors):
    """A small two-class model with every part switched on."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    config = TINY | {"char_hidden_size": 6}
    bimpm_hf.train(MEMORISED, folder, vectors=vectors, epochs=8, learning_rate=0.01, config=config)
    return folder


@pytest.fixture(scope="session")
def ranker(tmp_path_factory, vectors):
    """A small model with one output."""
    folder = tmp_path_factory.mktemp("ranker") / "model"
    bimpm_hf.train(
        PAIRS_FILE, folder, vectors=vectors, epochs=4, learning_rate=0.01, config=TINY, task="ranking"
    )
    return folder


@pytest.fixture
def train(tmp_path, vectors):
    def run(data, **options):
        defaults = {} if "from_model" in options else {"vectors": vectors, "config": TINY}
        return bimpm_hf.train(data, tmp_path / "out", **defaults | {"epochs": 2} | options), tmp_path / "out"

    return run
