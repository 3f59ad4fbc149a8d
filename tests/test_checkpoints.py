import json
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from helpers import PAIRS, WORDS, encode, load, logits_of, random_model, save
from huggingface_hub.errors import StrictDataclassError
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder
from torch.nn import functional
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer, pipeline

from bimpm_hf import BiMPMConfig, BiMPMForSequenceClassification, BiMPMTokenizer, InputError, Matcher

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    return save(*random_model(), tmp_path)


@pytest.mark.parametrize("name", ["format_1", "format_2", "format_2_encoder"])
def test_a_stored_checkpoint_and_its_export_give_their_logits(name):
    """Never regenerate these folders: they stand for what users hold."""
    folder = STORED.with_name(name)
    stored = json.loads((folder / "expected.json").read_bytes())
    pairs, expected = stored["pairs"], torch.tensor(stored["logits"])
    assert_close(logits_of(*load(folder), pairs), expected)
    assert_close(torch.from_numpy(Matcher(folder).logits(pairs)), expected)
    for export in (f"{name}_export", *[f"{name}_stages"] * (name != "format_1")):
        exported = Matcher(STORED.with_name(export)).logits(pairs)
        assert_close(torch.from_numpy(exported), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "opener",
    [load, AutoModel.from_pretrained, partial(pipeline, "text-classification"), CrossEncoder, Matcher],
)
def test_a_tokenizer_of_other_weights_is_refused_even_at_the_same_size(folder, opener):
    BiMPMTokenizer.from_words(WORDS[::-1]).save_pretrained(folder)
    with pytest.raises(ValueError, match="belongs to other weights"):
        opener(str(folder))


def test_a_model_of_format_1_is_tied_to_the_tokenizer_that_it_was_loaded_beside(tmp_path):
    model, tokenizer = load(STORED)
    save(model, BiMPMTokenizer.from_words(tokenizer.known_words()[::-1]), tmp_path)
    with pytest.raises(ValueError, match="belongs to other weights"):
        load(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert_close(logits_of(*load(tmp_path), PAIRS), logits_of(model, tokenizer, PAIRS))


def test_a_model_built_by_hand_loads_alone_and_beside_any_tokenizer_that_fits(tmp_path):
    model = BiMPMForSequenceClassification(BiMPMConfig(vocab_size=300, word_size=4, hidden_size=4)).eval()
    model.save_pretrained(tmp_path)
    assert_close(type(model).from_pretrained(tmp_path).state_dict(), model.state_dict())
    (tokenizer := BiMPMTokenizer.from_words(WORDS)).save_pretrained(tmp_path)
    assert_close(logits_of(*load(tmp_path), PAIRS), logits_of(model, tokenizer, PAIRS))
    BiMPMTokenizer.from_words(map(str, range(100))).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="belongs to other weights"):
        load(tmp_path)


def test_saved_files_are_equally_readable_and_hold_no_local_path(folder, tmp_path_factory):
    again, cross = tmp_path_factory.mktemp("again"), CrossEncoder(str(folder), cache_folder=str(folder))
    for tokenizer in (AutoTokenizer.from_pretrained(folder), cross.tokenizer):
        files = list(save(cross.model, tokenizer, again).iterdir())
        assert (again / "model.safetensors").stat().st_mode == (again / "config.json").stat().st_mode
        assert [file.name for file in files if folder.name.encode() in file.read_bytes()] == []


def test_a_newer_format_is_refused(folder):
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 3}))
    for opener in (load, Matcher):
        with pytest.raises(ValueError, match=r"format 3.*upgrade"):
            opener(folder)


@pytest.mark.parametrize(
    "name", ["backbone.matching.weights.full", "backbone.words.spellings", "head.output.bias"]
)
def test_a_missing_weight_is_refused(folder, name):
    weights = load_file(folder / "model.safetensors")
    save_file(
        {key: value.clone() for key, value in weights.items() if key != name}, folder / "model.safetensors"
    )
    with pytest.raises(ValueError, match=name):
        load(folder)


def test_weights_of_other_sizes_are_refused_and_other_failures_keep_their_cause(folder, monkeypatch):
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"classifier_hidden_size": 99}))
    with pytest.raises(InputError, match="do not fit"):
        Matcher(folder)
    failing = Mock(side_effect=RuntimeError("out of memory"))
    monkeypatch.setattr(BiMPMForSequenceClassification, "from_pretrained", failing)
    with pytest.raises(RuntimeError, match="out of memory"):
        Matcher(folder)


def test_cut_off_or_pickled_weights_are_refused(folder):
    path, state = folder / "model.safetensors", random_model()[0].state_dict()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        Matcher(folder)
    path.unlink()
    torch.save(state, folder / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        load(folder)


def test_a_backbone_alone_gets_a_new_head(folder, tmp_path_factory):
    bare = save(AutoModel.from_pretrained(folder), load(folder)[1], tmp_path_factory.mktemp("bare"))
    model, _ = load(bare, num_labels=3)
    assert model.head.output.out_features == 3
    assert_close(model.backbone.state_dict(), load(folder)[0].backbone.state_dict())
    with pytest.raises(InputError, match="no head"):
        Matcher(bare)


def test_another_number_of_labels_replaces_only_the_output_layer(folder):
    old, new = (
        load(folder)[0].state_dict(),
        load(folder, num_labels=5, ignore_mismatched_sizes=True)[0].state_dict(),
    )
    assert [key for key in old if not torch.equal(old[key], new[key])] == [
        "head.output.weight",
        "head.output.bias",
    ]
    assert 0 < new["head.output.weight"].abs().max() < 1


def test_half_precision_weights_load_as_float32(tmp_path):
    model, tokenizer = random_model()
    assert load(save(model.half(), tokenizer, tmp_path))[0].dtype == torch.float32


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"num_perspectives": 0}, "num_perspectives must be 1 or more"),
        ({"dropout": 1}, "below 1"),
        ({"hidden_size": "big"}, "hidden_size"),
        ({"num_perspective": 5}, "did you mean num_perspectives"),
        ({"match_first": False, "match_second": False}, "at least one"),
        ({"aggregation": "mean"}, "aggregation"),
    ],
)
def test_a_bad_config_value_is_named(values, message):
    with pytest.raises((ValueError, StrictDataclassError), match=message):
        BiMPMConfig(**values)


@pytest.mark.parametrize(
    ("problem_type", "labels", "loss"),
    [
        ("single_label_classification", torch.tensor([1, 0]), functional.cross_entropy),
        ("regression", torch.tensor([[0.5, 3.0], [1.0, 2.0]]), functional.mse_loss),
        (
            "multi_label_classification",
            torch.tensor([[1.0, 1], [0, 1]]),
            functional.binary_cross_entropy_with_logits,
        ),
    ],
)
def test_the_loss_follows_the_problem_type(problem_type, labels, loss):
    model, tokenizer = random_model(problem_type=problem_type)
    outputs = model(**encode(tokenizer, PAIRS[:2]), labels=labels)
    assert_close(outputs.loss, loss(outputs.logits, labels))


@pytest.mark.parametrize(
    ("outputs", "labels", "problem_type"),
    [
        (1, [4.5, 1.0], "regression"),
        (2, [1, 0], "single_label_classification"),
        (2, [[1.0, 1], [0, 1]], "multi_label_classification"),
    ],
)
def test_the_first_loss_notes_the_problem_type(outputs, labels, problem_type):
    model, tokenizer = random_model(num_labels=outputs)
    model(**encode(tokenizer, PAIRS[:2]), labels=torch.tensor(labels))
    assert model.config.problem_type == problem_type


def test_states_and_alignments_come_on_request():
    model, tokenizer = random_model()
    inputs = encode(tokenizer, [("where is my zzyzx", "my order"), ("i", "do i")])
    assert model.backbone(**inputs).attentions is None
    outputs = model.backbone(**inputs, output_hidden_states=True, output_attentions=True)
    first, second = outputs.hidden_states
    assert (first.shape, second.shape, outputs.pooler_output.shape) == ((2, 4, 10), (2, 2, 10), (2, 16))
    assert not first[1, 1:].any()
    assert_close(
        outputs.attentions[0][0, 3, 1], functional.cosine_similarity(first[0, 3], second[0, 1], dim=0)
    )


def test_a_new_head_drops_the_old_tasks_loss_and_scale(tmp_path):
    folder = save(*random_model(num_labels=1, problem_type="regression", score_mean=50), tmp_path)
    model, tokenizer = load(folder, num_labels=3, ignore_mismatched_sizes=True)
    outputs = model(**encode(tokenizer, PAIRS[:2]), labels=torch.tensor([2, 0]))
    assert_close(outputs.loss, functional.cross_entropy(outputs.logits, torch.tensor([2, 0])))
    assert outputs.logits.abs().max() < 10
    asked = {"num_labels": 3, "ignore_mismatched_sizes": True, "problem_type": "regression"}
    assert load(folder, **asked)[0].config.problem_type == "regression"


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_a_cut_off_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(InputError, match=f"{name} is cut off"):
        Matcher(folder)
