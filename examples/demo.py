"""Find the duplicates in a small table, then fine-tune the starter and reload it through the Auto classes.

A language model wrote the texts of tickets.csv and support_questions.csv, and the pairs are model-labelled.
"""

import csv
import tempfile
from pathlib import Path

from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

import bimpm_hf

EXAMPLES = Path(__file__).parent
NEW_PAIRS = [
    ("How can I get a new password?", "I lost my password, how do I reset it?"),
    ("How can I get a new password?", "How can I get a new battery?"),
    ("What does delivery cost?", "How much do I pay for shipping?"),
    ("What does delivery cost?", "When will my parcel arrive?"),
]

logging.disable_progress_bar()
with (EXAMPLES / "tickets.csv").open(encoding="utf-8") as file:
    tickets = list(csv.DictReader(file))
print(f"Duplicates among {len(tickets)} tickets")
for group in bimpm_hf.Index(tickets, "starter").duplicates():
    print(*(f"  {tickets[row]['id']}  {tickets[row]['message']}" for row in group), "", sep="\n")

with tempfile.TemporaryDirectory() as folder:
    metrics = bimpm_hf.train(EXAMPLES / "support_questions.csv", folder, from_model="starter")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)

print(f"Fine-tuned on 300 pairs. Accuracy on held-out ones: {metrics['accuracy']:.0%}\n\nduplicate  pair")
for first, second in NEW_PAIRS:
    probabilities = model(**tokenizer(first, second, return_tensors="pt")).logits.softmax(1)
    print(f"{probabilities[0, 1].item():9.0%}  {first} | {second}")
