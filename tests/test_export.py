import json
import shutil
from pathlib import Path
from unittest.mock import DEFAULT, Mock

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import MEMORISED, PAIRS, ROOT, ROWS, encode, load, logits_of, random_model, run_python, save
from numpy.testing import assert_allclose

from bimpm_hf import STARTER, InputError, Matcher, train
from bimpm_hf.cli import main
from bimpm_hf.exporting.folder import check, export, input_ids, sample_pairs
from bimpm_hf.exporting.layers import MAX_WEIGHT, balanced, rounded
from bimpm_hf.exporting.stages import input_limits
from bimpm_hf.models.recurrent import LSTM


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "float"
    assert main(["export", str(trained), "--output", str(folder)]) == 0
    return folder


def test_float32_matches_at_any_batch_size_and_length(trained, exported):
    original, copy = Matcher(trained), Matcher(exported)
    pairs = [*(row[:2] for row in ROWS), *PAIRS, ("where is my order " * 200, "how long " * 150)]
    errors = np.abs(copy.logits(pairs) - original.logits(pairs))
    assert np.quantile(errors, 0.99) < 1e-4 and errors.max() < 2e-3  # a near-tie can fall either way
    for pair in PAIRS[-8:]:
        assert_allclose(copy.logits([pair]), original.logits([pair]), atol=1e-3)
    assert copy.rank("my order", ["a", "b"])[0] == pytest.approx(
        original.rank("my order", ["a", "b"])[0], abs=1e-4
    )


def test_the_whole_graph_alone_takes_padded_ids(trained, exported):
    model, tokenizer = load(trained)
    session = onnxruntime.InferenceSession((exported / "model.onnx").read_bytes())
    assert [each.name for each in (*session.get_inputs(), *session.get_outputs())] == ["input_ids", "logits"]
    for pairs in (PAIRS, PAIRS[:1], [("", "")]):
        (logits,) = session.run(None, {"input_ids": encode(tokenizer, pairs).input_ids.numpy()})
        assert_allclose(logits, logits_of(model, tokenizer, pairs), atol=1e-3)


def test_short_pairs_of_known_words_skip_parsing_and_are_still_cut(tmp_path):
    folder = save(*random_model("siagru", max_sentence_length=6, char_hidden_size=0), tmp_path / "model")
    export(folder, tmp_path / "export")
    original, copy = Matcher(folder), Matcher(tmp_path / "export")
    for pair in [("my order", "where"), ("my", "my"), ("my", ""), ("my " * 6 + "order", "i"), *PAIRS]:
        assert_allclose(copy.logits([pair]), original.logits([pair]), atol=1e-4)
    del copy.scorer.engine.stages["words"]
    assert_allclose(copy.logits([("my order", "where")]), original.logits([("my order", "where")]), atol=1e-4)


def test_rank_reads_kept_candidates_once(exported):
    matcher, candidates, read = Matcher(exported), list({row[1] for row in ROWS[:9]}), []
    context = (stages := matcher.scorer.engine.stages)["context"]
    stages["context"] = Mock(
        wraps=context, side_effect=lambda given: read.extend(given["lengths"]) or DEFAULT
    )
    for query in ("my order", "a refund", "the app"):
        matcher.rank(query, candidates)
    assert len(read) == len(candidates) + 3


def test_stages_refuse_other_weights_than_their_own(exported, tmp_path):
    whole = shutil.copytree(exported, tmp_path / "copy") / "model.onnx"
    whole.write_bytes(whole.read_bytes()[:-10])
    with pytest.raises(InputError, match="does not go with"):
        Matcher(whole.parent)


def test_an_export_holds_no_local_path(trained, exported):
    for file in exported.iterdir():
        for path in (ROOT, trained.parent, Path(torch.__file__).parent):
            assert str(path).encode() not in file.read_bytes(), file.name


def test_the_example_needs_only_onnxruntime_and_tokenizers(trained, exported):
    block = "import sys; sys.modules.update(torch=None, transformers=None, bimpm_hf=None)\n"
    output = run_python("-c", block + (ROOT / "examples" / "onnx_only.py").read_text(), exported).stdout
    pairs = [("How old are you?", "What is your age?"), ("Where is my order?", "Do you ship abroad?")]
    matcher = Matcher(trained)
    expected = [dict(zip(matcher.labels, row, strict=True)) for row in matcher.predict(pairs).tolist()]
    assert json.loads(output) == [pytest.approx(row, abs=1e-4) for row in expected]


def test_int8_is_close_for_the_papers_layout(tmp_path):
    folder = save(*random_model(record_fields=[["a", "b"], ["c"]]), tmp_path / "model")
    export(folder, tmp_path / "int8", int8=True)
    assert Matcher(tmp_path / "int8").fields == [["a", "b"], ["c"]]
    errors = np.abs(Matcher(tmp_path / "int8").logits(PAIRS) - Matcher(folder).logits(PAIRS))
    assert 0 < np.median(errors) < 0.02
    assert b"DynamicQuantizeLSTM" in (tmp_path / "int8" / "model.onnx").read_bytes()


def test_the_default_preset_exports_as_int8_and_scores_alike_in_any_batch(vectors, tmp_path):
    train(MEMORISED, tmp_path / "model", vectors=vectors, epochs=6, learning_rate=0.01, symmetric=True)
    export(tmp_path / "model", tmp_path / "int8", int8=True)
    expected, scores = (Matcher(tmp_path / name).predict(PAIRS) for name in ("model", "int8"))
    assert expected[:, 1].std() > 0.1
    assert 0 < np.abs(scores - expected).max() < 0.05

    matcher = Matcher(tmp_path / "int8")
    assert_allclose(np.concatenate([matcher.predict([pair]) for pair in PAIRS]), scores, atol=1e-3)
    whole = (tmp_path / "int8" / "model.onnx").stat().st_size
    assert sum(graph.stat().st_size for graph in (tmp_path / "int8").glob("model_*.onnx")) < 0.6 * whole


def test_int8_limits_cover_the_word_features_of_pairs_with_a_typo():
    model, tokenizer = load(STARTER)
    typed = [(row[0], row[0].replace("e", "ee", 1)) for row in ROWS]
    with torch.no_grad():
        limits, needed = (
            input_limits(model, input_ids(tokenizer, pairs))[model.backbone.aggregation]
            for pairs in (sample_pairs(tokenizer), typed)
        )
    assert (needed < 1.15 * limits).all()


def test_int8_weights_of_weak_inputs_survive_beside_a_strong_one():
    torch.manual_seed(0)
    lstm, limits = LSTM(20, 8), torch.tensor([100.0] + [1.0] * 19)
    weights = lstm.directions[0].weight_ih_l0.detach()

    def error(limits):
        values, scales = rounded(weights * limits, 1, MAX_WEIGHT)
        return (values * scales / limits - weights)[:, 1:].abs().mean()

    assert (balanced(limits, lstm) >= limits).all()
    assert error(balanced(limits, lstm)) < error(limits) / 3


@pytest.mark.parametrize("architecture", ["esim", "abcnn"])
def test_the_other_architectures_export(architecture, tmp_path):
    folder = save(*random_model(architecture, char_hidden_size=0), tmp_path / "model")
    export(folder, tmp_path / "export")
    assert_allclose(Matcher(tmp_path / "export").logits(PAIRS), Matcher(folder).logits(PAIRS), atol=1e-4)


def test_the_check_notices_a_wrong_result(exported, tmp_path):
    with pytest.raises(InputError, match="off by"):
        check(Matcher(save(*random_model(), tmp_path)), Matcher(exported), PAIRS, int8=False)


def test_an_export_is_neither_overwritten_nor_exported_again(trained, exported, tmp_path):
    with pytest.raises(InputError, match="not an empty folder"):
        export(trained, exported)
    with pytest.raises(InputError, match="is an export"):
        export(exported, tmp_path / "again")
