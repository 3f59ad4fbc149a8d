"""Dropout that is cheap beside a small LSTM."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Cuts each random number into four: on a CPU, drawing them is a tenth of a training step."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.p == 0 or values.device.type != "cpu":
            return super().forward(values)
        count = values.numel()
        draws = torch.empty(count // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        keep = draws[:count].float().gt_(self.p * 2**16 - 2**15).div_(1 - self.p)
        return values * keep.view(values.shape).to(values.dtype)
