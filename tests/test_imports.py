"""What gets imported, and what gets printed, in a fresh process."""

import json
import pickle

import pytest
from helpers import PAIRS_FILE, ROOT, random_model, run_python

import bimpm_hf

HEAVY = {"torch", "transformers", "datasets", "sklearn", "scipy", "pandas"}


def imported_by(*command):
    result = run_python("-X", "importtime", "-m", "bimpm_hf", *command)
    return result.stdout, {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_an_export_help_and_inspect_import_nothing_heavy(tmp_path):
    export = ROOT / "tests" / "format_2_stages"
    (tmp_path / "lines.txt").write_text("my order\nthe app\n")
    for command, expected in [
        (["--help"], "predict"),
        (["--version"], bimpm_hf.__version__),
        (["inspect", PAIRS_FILE], "question1"),
        (["predict", export, PAIRS_FILE], "prediction"),
        (["rank", export, "my order", tmp_path / "lines.txt"], "corpus_id"),
    ]:
        output, imported = imported_by(*command)
        assert expected in output
        assert not imported & HEAVY


def test_predict_imports_nothing_that_it_does_not_use(trained):
    output, imported = imported_by("predict", trained, PAIRS_FILE)
    assert len([json.loads(line) for line in output.splitlines()]) == 300
    assert not imported & {
        "datasets",
        "evaluate",
        "transformers.trainer",
        "onnxruntime",
        "sentence_transformers",
    }


@pytest.mark.parametrize(
    "first",
    [
        "import bimpm_hf; assert 'torch' not in sys.modules",
        "import transformers, bimpm_hf",
        "import pickle; pickle.load(open('model.pickle', 'rb'))",
    ],
)
def test_the_auto_classes_know_the_models_in_any_order_of_imports(first, trained, tmp_path):
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(random_model()[0]))
    program = f"""import sys; {first}
from transformers import AutoModel
print(type(AutoModel.from_pretrained({str(trained)!r}, trust_remote_code=False)).__module__)"""
    assert run_python("-c", program, cwd=tmp_path).stdout.strip() == "bimpm_hf.models.modeling_bimpm"


def test_the_libraries_print_nothing_and_keep_their_settings(tmp_path):
    program = f"""
import bimpm_hf, transformers
bimpm_hf.train({str(PAIRS_FILE)!r}, "model", from_model="starter", task="ranking", epochs=1)
bimpm_hf.evaluate("model", {str(PAIRS_FILE)!r})
assert transformers.logging.get_verbosity() == transformers.logging.WARNING
assert transformers.logging.is_progress_bar_enabled()"""
    result = run_python("-c", program, cwd=tmp_path)
    assert result.stdout + result.stderr == ""
