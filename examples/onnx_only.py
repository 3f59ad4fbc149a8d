"""Run an exported folder with nothing but onnxruntime and tokenizers: python onnx_only.py FOLDER"""

import sys

from onnxruntime import InferenceSession
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(f"{sys.argv[1]}/tokenizer.json")
tokenizer.enable_padding()
session = InferenceSession(f"{sys.argv[1]}/model.onnx")
pairs = [("How old are you?", "What is your age?"), ("Where is my order?", "Do you ship abroad?")]
input_ids = [encoding.ids for encoding in tokenizer.encode_batch(pairs)]
print(session.run(["logits"], {"input_ids": input_ids})[0].tolist())
