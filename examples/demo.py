"""Fine-tune the starter on a few hundred pairs, reload it through the Auto classes, and score new pairs.

The questions in support_questions.csv were written by a language model, and the pairs are model-labelled.
"""

import tempfile
from pathlib import Path

from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

import bimpm_hf

NEW_PAIRS = [
    ("How can I get a new password?", "I lost my password, how do I reset it?"),
    ("How can I get a new password?", "How can I get a new battery?"),
    ("What does delivery cost?", "How much do I pay for shipping?"),
    ("What does delivery cost?", "When will my parcel arrive?"),
]

logging.disable_progress_bar()
with tempfile.TemporaryDirectory() as folder:
    metrics = bimpm_hf.train(Path(__file__).with_name("support_questions.csv"), folder, from_model="starter")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)

print(f"Accuracy on held-out pairs: {metrics['accuracy']:.0%}\n\nduplicate  pair")
for first, second in NEW_PAIRS:
    probabilities = model(**tokenizer(first, second, return_tensors="pt")).logits.softmax(1)
    print(f"{probabilities[0, 1].item():9.0%}  {first} | {second}")
