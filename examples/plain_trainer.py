"""Fine-tune a saved model with nothing but `Trainer`: python plain_trainer.py MODEL PAIRS OUTPUT"""

import sys

from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import bimpm_hf

source, pairs, output = sys.argv[1:]
model = AutoModelForSequenceClassification.from_pretrained(source)
tokenizer = AutoTokenizer.from_pretrained(source)
data = bimpm_hf.load_pairs(pairs, labels=list(model.config.id2label.values()))["train"]
data = data.map(lambda rows: tokenizer(rows["text"], rows["text_pair"]), batched=True)
data = data.train_test_split(0.1, seed=0)

arguments = TrainingArguments(
    output,
    learning_rate=1e-3,  # the default suits transformers, and is twenty times too low here
    per_device_train_batch_size=32,
    num_train_epochs=2,
    eval_strategy="epoch",
)
trainer = Trainer(
    model,
    arguments,
    train_dataset=data["train"],
    eval_dataset=data["test"],
    processing_class=tokenizer,
    compute_metrics=bimpm_hf.compute_metrics,
)
trainer.train()
trainer.save_model()
