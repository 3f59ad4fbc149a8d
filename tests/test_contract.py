"""What every architecture must do."""

import json

import pytest
import torch
from encoders import random_model_on, save_encoder
from helpers import PAIRS, SPELLING, encode, load, logits_of, random_model, run_python, save
from torch.testing import assert_close
from transformers import AutoModel

from bimpm_hf import Matcher
from bimpm_hf.architectures import MODEL_TYPES

KINDS = [*MODEL_TYPES, "spelling"]
each_architecture = pytest.mark.parametrize("architecture", KINDS)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives a tiny random model of any type, and its tokenizer."""
    encoder = save_encoder(tmp_path_factory.mktemp("encoder"), "mpnet")

    def build(architecture, symmetric=False, **of_words):
        if architecture == "bimpm_encoder":
            return random_model_on(encoder, symmetric=symmetric)
        if architecture == "spelling":
            return random_model(symmetric=symmetric, word_features=True, **SPELLING, **of_words)
        return random_model(architecture, symmetric=symmetric, **of_words)

    return build


@each_architecture
def test_logits_are_the_same_alone_and_in_any_padded_batch(built, architecture):
    model, tokenizer = built(architecture)
    with torch.no_grad():
        alone = torch.cat([model(**tokenizer(*pair, return_tensors="pt")).logits for pair in PAIRS])
    assert alone.std(0).min() > 1e-3
    for side in ("left", "right"):
        assert_close(logits_of(model, tokenizer, PAIRS, padding_side=side), alone)
    assert_close(logits_of(model, tokenizer, PAIRS[::-1], pad_to_multiple_of=512).flip(0), alone)
    assert_close(model(encode(tokenizer, PAIRS).input_ids).logits, alone)


@each_architecture
def test_saving_and_loading_changes_nothing(built, architecture, tmp_path):
    model, tokenizer = built(architecture, num_learned_words=3)
    expected = logits_of(model, tokenizer, PAIRS)
    loaded, loaded_tokenizer = load(save(model, tokenizer, tmp_path))
    assert type(loaded) is type(model)
    assert torch.equal(logits_of(loaded, loaded_tokenizer, PAIRS), expected)
    assert not loaded.get_input_embeddings().weight.requires_grad
    assert_close(torch.from_numpy(Matcher(tmp_path).logits(PAIRS)), expected)
    inputs = encode(tokenizer, PAIRS)
    assert_close(model.head(AutoModel.from_pretrained(tmp_path)(**inputs).pooler_output), expected)


@each_architecture
def test_gradients_reach_every_trained_weight(built, architecture):
    model, tokenizer = built(architecture, num_learned_words=3)
    model.train()(**encode(tokenizer, PAIRS), labels=torch.arange(len(PAIRS)) % 2).loss.backward()
    idle = [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()]
    frozen = "backbone.words.encoder." if architecture == "bimpm_encoder" else "backbone.words.vectors."
    assert idle == [name for name, _ in model.named_parameters() if name.startswith(frozen)]
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)


@each_architecture
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_finite_and_close(built, architecture, dtype, tmp_path):
    model, tokenizer = built(architecture)
    half, _ = load(save(model, tokenizer, tmp_path), dtype=dtype)
    for logits in (logits_of(half, tokenizer, PAIRS), half(**encode(tokenizer, PAIRS)).logits):
        assert logits.dtype == dtype
        assert logits.isfinite().all()
        assert (logits - logits_of(model, tokenizer, PAIRS)).abs().median() < 0.05


@each_architecture
def test_a_symmetric_model_ignores_the_order(built, architecture):
    model, tokenizer = built(architecture, symmetric=True)
    assert_close(
        logits_of(model, tokenizer, PAIRS), logits_of(model, tokenizer, [pair[::-1] for pair in PAIRS])
    )


def loss_and_gradients(model, tokenizer):
    loss = model(**encode(tokenizer, PAIRS), labels=torch.arange(len(PAIRS)) % 2).loss
    return loss, torch.autograd.grad(loss, model.head.dense.weight)


@each_architecture
def test_training_runs_under_full_determinism(built, architecture, request):
    """That rules out `put_`, for which Apple's GPUs have no kernel either."""
    model, tokenizer = built(architecture)
    expected = loss_and_gradients(model, tokenizer)
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(True)
    assert_close(loss_and_gradients(model, tokenizer), expected)


def replica_of(module):
    """As `DataParallel` makes one for each GPU: its weights are plain tensors."""
    replica = module._replicate_for_data_parallel()
    for name, child in module.named_children():
        setattr(replica, name, replica_of(child))
    for name, weight in module.named_parameters(recurse=False):
        object.__setattr__(replica, name, weight.clone())
    return replica


@each_architecture
def test_a_data_parallel_replica_trains(built, architecture):
    model, tokenizer = built(architecture)
    replica = replica_of(model)
    assert not list(replica.parameters())
    assert_close(loss_and_gradients(replica, tokenizer), loss_and_gradients(model, tokenizer))


WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["bimpm_hf"] = None
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers import Trainer, TrainingArguments, pipeline

pairs, results = json.loads(sys.argv[1]), []
remote = {"trust_remote_code": True}
for folder in sys.argv[2:]:
    tokenizer = AutoTokenizer.from_pretrained(folder, **remote)
    model = AutoModelForSequenceClassification.from_pretrained(folder, **remote)
    inputs = tokenizer(*map(list, zip(*pairs)), padding=True, return_tensors="pt")
    assert AutoConfig.from_pretrained(folder, **remote).model_type == model.config.model_type
    pooled = AutoModel.from_pretrained(folder, **remote)(**inputs).pooler_output
    results.append(model.head(pooled).tolist())
    piped = pipeline("text-classification", folder, **remote)({"text": pairs[0][0], "text_pair": pairs[0][1]})
    assert abs(piped["score"] - model(**inputs).logits[0].softmax(0).max()) < 1e-5

    rows = [{**tokenizer(*pair), "label": index % 2} for index, pair in enumerate(pairs)]
    arguments = TrainingArguments(folder + "-tuned", max_steps=2, learning_rate=0.01, report_to=[])
    Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
    checkpoint = folder + "-tuned/checkpoint-2"
    tuned = AutoModelForSequenceClassification.from_pretrained(checkpoint, **remote)
    assert AutoTokenizer.from_pretrained(checkpoint, **remote)(*pairs[-2]) == tokenizer(*pairs[-2])
    assert torch.equal(tuned(**inputs).logits, model.eval()(**inputs).logits)
    assert tuned(**inputs).logits.tolist() != results[-1]
print(json.dumps(results))
"""


def test_a_saved_folder_loads_and_trains_without_the_package(built, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    models = {name: built(name) for name in KINDS}
    folders = [save(*parts, tmp_path / name) for name, parts in models.items()]
    output = run_python("-c", WITHOUT_THE_PACKAGE, json.dumps(PAIRS), *folders, cwd=tmp_path).stdout
    for parts, logits in zip(models.values(), json.loads(output.splitlines()[-1]), strict=True):
        assert_close(torch.tensor(logits), logits_of(*parts, PAIRS))
    tuned = tmp_path / "bimpm-tuned" / "checkpoint-2"
    assert_close(torch.from_numpy(Matcher(tuned).logits(PAIRS)), logits_of(*load(tuned), PAIRS))
