"""Run an exported folder with nothing but onnxruntime and tokenizers: python onnx_only.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(f"{sys.argv[1]}/tokenizer.json")
tokenizer.enable_padding()
session = InferenceSession(f"{sys.argv[1]}/model.onnx")
pairs = [("How old are you?", "What is your age?"), ("Where is my order?", "Do you ship abroad?")]
input_ids = [encoding.ids for encoding in tokenizer.encode_batch(pairs)]
(scores,) = session.run(["logits"], {"input_ids": input_ids})

config = json.loads(Path(sys.argv[1], "config.json").read_bytes())
labels = [config["id2label"][str(output)] for output in range(scores.shape[1])]
if config.get("problem_type") != "regression":  # else they are scores already
    exclusive = len(labels) > 1 and config.get("problem_type") != "multi_label_classification"
    totals = np.logaddexp.reduce(scores, axis=1, keepdims=True) if exclusive else np.logaddexp(0, scores)
    scores = np.exp(scores - totals)
print(json.dumps([dict(zip(labels, row, strict=True)) for row in scores.tolist()]))
