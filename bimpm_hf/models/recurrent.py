"""The LSTM that every layer uses. It reads ragged sentences, and never lets padding into a state."""

from typing import Any

import torch
from torch import Tensor, nn

from .ragged import Ragged, Spans, similar_lengths, take

GROUP_WORDS = 4096  # enough sentences a step to fill the matrix products, even when they are long
GROUP_PADDING = 256  # one more group costs as much as this many words
FEW_WORDS = 128  # up to here, setting up the library's kernel takes longer than the work


class LSTM(nn.Module):
    cell: type[nn.LSTM | nn.GRU] = nn.LSTM

    def __init__(self, input_size: int, hidden_size: int, bidirectional: bool = True) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.directions = nn.ModuleList(self.cell(input_size, hidden_size) for _ in range(1 + bidirectional))

    @property
    def dtype(self) -> torch.dtype:
        first: Any = self.directions[0]
        return first.weight_ih_l0.dtype  # a replica under `DataParallel` has no `parameters()`

    def forward(self, inputs: Ragged) -> Ragged:
        """Each word's states, one for each direction."""
        table, words = inputs.table.to(self.dtype), len(inputs.rows)
        groups = [
            inputs.spans[members] for members in similar_lengths([inputs.spans], GROUP_WORDS, GROUP_PADDING)
        ]
        orders = [reading_order(group)[:, : len(self.directions)] for group in groups]
        batches = [take(inputs.rows, order) for order in orders]  # (steps, directions, sentences) each

        # Stepping by hand projects each distinct input once, but has no backward pass.
        pays_off = words <= FEW_WORDS or words >= 2 * len(table)
        can_step = self.cell is nn.LSTM and table.is_cpu and not torch.is_grad_enabled()
        run = self.step if can_step and pays_off else self.call_library
        with torch.autocast("cpu", enabled=False):  # oneDNN's LSTM crashes under it on AVX2
            states = run(table, batches)

        # Note which row of `states` belongs to each word and direction. Padding all goes to a spare word.
        directions = torch.arange(len(self.directions), device=table.device)[:, None]
        slots = torch.cat(
            [
                (order.where(group.mask.T[:, None], words) * len(directions) + directions).flatten()
                for order, group in zip(orders, groups, strict=True)
            ]
        )
        places = torch.arange(len(slots), device=table.device)
        rows = slots.new_empty((words + 1) * len(directions)).scatter_(0, slots, places)
        return Ragged(states, rows.view(words + 1, -1)[:-1], inputs.spans)

    def read_padded(self, batches: list[Tensor], spans: list[Spans]) -> list[Tensor]:
        """As `forward`, for both sides of some pairs: each (sentences, longest, width), in and out."""
        states = self(Ragged.from_padded(batches, spans))
        return [states.padded(side) for side in states.spans.halves()]

    def call_library(self, table: Tensor, batches: list[Tensor]) -> Tensor:
        states = []
        for rows in batches:
            # oneDNN compiles a kernel for each new shape, so keep to a few.
            count = rows.shape[2]
            rows = nn.functional.pad(rows, (0, -count % 8 if count > 8 else 0))
            both = [
                lstm(take(table, rows[:, index]))[0][:, :count] for index, lstm in enumerate(self.directions)
            ]
            states.append(torch.stack(both, dim=1).flatten(0, 2))
        return torch.cat(states) if len(states) > 1 else states[0]

    def step(self, table: Tensor, batches: list[Tensor]) -> Tensor:
        lstms: list[Any] = list(self.directions)
        size, count = self.hidden_size, len(lstms)
        projected = table.new_empty(count, len(table), 4 * size)
        for lstm, result in zip(lstms, projected, strict=True):
            torch.addmm(lstm.bias_ih_l0 + lstm.bias_hh_l0, table, lstm.weight_ih_l0.T, out=result)
        projected, offsets = projected.flatten(0, 1), torch.arange(count)[:, None] * len(table)
        recurrent = torch.stack([lstm.weight_hh_l0 for lstm in lstms]).mT

        sizes = [rows.numel() for rows in batches]
        all_states = table.new_empty(sum(sizes), size)
        for rows, states in zip(batches, all_states.split(sizes), strict=True):
            gates, cell = table.new_empty(*rows.shape[1:], 4 * size), table.new_zeros(*rows.shape[1:], size)
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=2)
            flat_gates, previous = gates.flatten(0, 1), None
            for row, state in zip((rows + offsets).flatten(1), states.view(-1, *cell.shape), strict=True):
                torch.index_select(projected, 0, row, out=flat_gates)
                if previous is not None:
                    gates.baddbmm_(previous, recurrent)
                # tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is up to ten times the faster.
                candidate.add_(candidate)
                gates.sigmoid_()
                cell.mul_(forget_gate).addcmul_(input_gate, candidate, value=2).sub_(input_gate)
                torch.add(cell, cell, out=state).sigmoid_().mul_(output_gate)
                previous = state.add_(state).sub_(output_gate)
        return all_states


def reading_order(spans: Spans) -> Tensor:
    """(steps, 2, sentences): the word that each direction reads at each step. Padding comes last in both."""
    forwards = spans.positions.T
    return torch.stack([forwards, spans.starts + spans.ends - forwards], dim=1)


def last_states(padded: Tensor) -> Tensor:
    """Where each direction of a bidirectional LSTM finishes: (sentences, 2 * hidden)."""
    size = padded.shape[2] // 2
    return torch.cat([padded[:, -1, :size], padded[:, 0, size:]], dim=1)
