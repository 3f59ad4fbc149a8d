"""MatchZoo's BiMPM, the best-known PyTorch port, at the paper's sizes and given its best case.

Install it with `pip install --no-deps matchzoo-py==1.1.1`.
"""

import runpy
import sys
from importlib.metadata import distribution
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import nn


class BaseModel(nn.Module):
    """Stands in for MatchZoo's, whose imports no longer resolve."""

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        self._params = {
            "embedding_output_dim": 300,
            "hidden_size": 100,
            "num_perspective": 20,
            "dropout": 0.1,
        }

    def _make_default_embedding_layer(self) -> nn.Module:
        return nn.Embedding(self.vocab_size, 300).requires_grad_(False)

    def _make_output_layer(self, size: int) -> nn.Module:
        return nn.Linear(size, 2)


def build_port(vocab_size: int) -> nn.Module:
    engine = SimpleNamespace(hyper_spaces=None, ParamTable=None, Param=None, BaseModel=BaseModel)
    names = ["", ".engine", ".engine.param_table", ".engine.param", ".engine.base_model"]
    with patch.dict(sys.modules, {f"matchzoo{name}": engine for name in names}):
        module = runpy.run_path(str(distribution("matchzoo-py").locate_file("matchzoo/models/bimpm.py")))
    port = module["BiMPM"](vocab_size)
    port.build()
    return port


def port_batches(lengths: list[tuple[int, int]], size: int, vocab_size: int) -> list[dict[str, torch.Tensor]]:
    """Ready-made ids for pairs of these lengths, sorted by both. Which words they are costs nothing."""
    lengths = sorted(lengths)
    strip = size * round((len(lengths) / size) ** 0.5)
    batches = []
    for start in range(0, len(lengths), strip):
        rows = torch.tensor(sorted(lengths[start : start + strip], key=lambda pair: pair[1])).clamp(min=1)
        for batch in rows.split(size):
            left, right = (
                torch.randint(vocab_size, (len(batch), longest)) for longest in batch.amax(0).tolist()
            )
            batches.append({"text_left": left, "text_right": right})
    return batches
