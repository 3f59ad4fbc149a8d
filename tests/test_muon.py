import copy

import pytest
import torch
from helpers import random_model
from torch.testing import assert_close

from bimpm_hf.architectures import ARCHITECTURES
from bimpm_hf.task import Task
from bimpm_hf.training.muon import DECAY, STEP_SIZE, Muon, hidden_matrices, orthogonalize
from bimpm_hf.training.presets import PRESETS


@pytest.mark.parametrize("shape", [(3, 8, 20), (2, 20, 8), (1, 1, 5)])
def test_orthogonalize_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    middle = left.mT @ orthogonalize(matrices) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    assert_close(middle, values.diag_embed(), atol=1e-4, rtol=0)
    assert values.min() > 0.65
    assert values.max() < 1.25
    assert not orthogonalize(0 * matrices).any()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_steps_are_those_of_torchs_muon_on_each_gate_and_of_adam_elsewhere(architecture):
    model = random_model(architecture)[0]
    start = copy.deepcopy(model.state_dict())
    ours, matrices = Muon(model, 0.01), hidden_matrices(model)
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    rows = {name: matrices.get(weight, len(weight)) for name, weight in weights.items()}
    twins = {name: [part.clone() for part in start[name].split(rows[name])] for name in weights}
    by_muon = [name for name, weight in weights.items() if weight in matrices]
    assert "head.dense.weight" in by_muon
    assert "head.output.weight" not in by_muon

    scale = STEP_SIZE / 0.2  # torch's updates have a root mean square of 0.2
    references = [
        torch.optim.Muon(
            [part for name in by_muon for part in twins[name]],
            lr=0.01 * scale,
            weight_decay=DECAY / scale,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.Adam([twins[name][0] for name in weights if name not in by_muon], lr=0.01),
    ]
    random = torch.Generator().manual_seed(0)
    for _ in range(3):
        for name, weight in weights.items():
            weight.grad = torch.randn(weight.shape, generator=random)
            for part, gradient in zip(twins[name], weight.grad.split(rows[name]), strict=True):
                part.grad = gradient.clone()
        for optimizer in (ours, *references):
            optimizer.step()
    for name, weight in weights.items():
        expected = torch.cat(twins[name])
        allowed = 0.1 if name in by_muon else 1e-4  # torch's Muon rounds to bfloat16
        assert (weight - expected).norm() < allowed * (expected - start[name]).norm()


@pytest.mark.parametrize(
    ("preset", "pairs", "task", "muon", "epochs"),
    [
        ("compact", 500, "classes", False, 10),
        ("compact", 5_000, "scores", True, 7),
        ("compact", 30_000, "ranking", False, 4),
        ("accurate", 400_000, "classes", True, 4),
        ("paper", 400_000, "classes", False, 5),
    ],
)
def test_the_optimizer_and_the_epochs_follow_from_the_data(preset, pairs, task, muon, epochs):
    recipe = PRESETS[preset].recipe_for(Task(task), pairs)
    assert (recipe.muon, recipe.epochs) == (muon, epochs)


@pytest.mark.parametrize(("pairs", "epochs"), [(5_000, 7), (252_700, 3), (752_700, 1), (5_000_000, 1)])
def test_a_student_reads_about_a_million_made_pairs_at_the_most(pairs, epochs):
    assert PRESETS["compact"].on_made_pairs().recipe_for(Task("classes"), pairs).epochs == epochs


@pytest.mark.parametrize("unscaled_first", [True, False])
def test_a_scaled_step_is_the_plain_one_and_an_overflowed_one_is_skipped(unscaled_first):
    models = [random_model()[0] for _ in range(2)]
    scalers = [torch.amp.GradScaler("cpu", growth_interval=1, enabled=enabled) for enabled in (True, False)]
    for model, scaler, factors in zip(models, scalers, ([1, torch.inf, -3, 2], [1, -3, 2]), strict=True):
        optimizer = Muon(model, 0.01)
        for factor in factors:
            loss = sum((weight * factor).sin().sum() for weight in model.parameters())
            scaler.scale(loss).backward()
            if unscaled_first:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    assert_close(models[0].state_dict(), models[1].state_dict())
