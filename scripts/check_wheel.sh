#!/usr/bin/env bash
# Build the wheel with the Python given, then train and predict with it as a new user would.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m build --outdir "$scratch" . > /dev/null
"$1" -m venv "$scratch/env"
cd "$scratch"
env/bin/python -m pip install --quiet --constraint "$checkout/constraints.txt" ./*.whl
cp "$checkout/examples/support_questions.csv" pairs.csv
env/bin/bimpm predict starter --pair "Why is the sky blue?" "What makes the sky blue?"
env/bin/bimpm train pairs.csv --from starter --epochs 1 --output model
env/bin/bimpm predict model pairs.csv --output scores.csv
test "$(wc -l < scores.csv)" = "$(wc -l < pairs.csv)"
