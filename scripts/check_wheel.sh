#!/usr/bin/env bash
# Build the wheel with the Python given, then train and predict with it as a new user would.
set -euo pipefail
checkout=$PWD
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --outdir "$scratch" . > /dev/null
"$python" -m venv "$scratch/env"
cd "$scratch"
export PIP_QUIET=1 PIP_CONSTRAINT=$checkout/constraints.txt
env/bin/python -m pip install "$(echo ./*.whl)[onnx]"
cp "$checkout/examples/support_questions.csv" pairs.csv
env/bin/bimpm predict starter --pair "Why is the sky blue?" "What makes the sky blue?"
starter=$(env/bin/python -c 'import bimpm_hf; print(bimpm_hf.STARTER)')
env/bin/python -c "import sys, transformers; sys.modules['bimpm_hf'] = None
transformers.pipeline('text-classification', '$starter', trust_remote_code=True)"
env/bin/bimpm train pairs.csv --from starter --epochs 1 --output model
env/bin/bimpm predict model pairs.csv --output scores.csv
test "$(wc -l < scores.csv)" = "$(wc -l < pairs.csv)"

# The docs' install for serving an export, with the sdist for the project's folder.
env/bin/bimpm export model --output exported --int8
"$python" -m venv serving
tar -xzf ./*.tar.gz
(cd bimpm_hf-*/ && PATH="$scratch/serving/bin:$PATH" bash -c "$(grep '^pip install --no-deps' "$checkout/docs/inference.md")")
serving/bin/bimpm predict exported pairs.csv --output served.csv
test "$(wc -l < served.csv)" = "$(wc -l < pairs.csv)"
echo "What makes the sky blue?" > lines.txt
serving/bin/bimpm rank exported "Why is the sky blue?" lines.txt
test "$(du -sk serving | cut -f1)" -lt $((250000000 / 1024))
