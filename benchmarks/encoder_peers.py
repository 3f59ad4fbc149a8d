"""What a model on an encoder is compared with in docs/accuracy.md.

python benchmarks/encoder_peers.py fine-tuned --data FOLDER
python benchmarks/encoder_peers.py languages --data FOLDER --model TRAINED_ON_STSB
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import ENCODER, METRICS
from sets import load_set, subset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

from bimpm_hf import BiMPMTokenizer, compute_metrics, evaluate
from bimpm_hf.pairs.splits import read_splits
from bimpm_hf.runtime.torch_engine import load_model
from bimpm_hf.tables.options import ReadOptions
from bimpm_hf.training.encoders.cosine import plain_cosines


def fine_tuned(name: str, folder: Path) -> float:
    """The whole encoder as a cross-encoder, after three epochs on 1,000 pairs."""
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    data = subset(load_set(name, folder, []), 1000)
    data = data.map(lambda rows: tokenizer(rows["text"], rows["text_pair"]), batched=True)
    outputs = getattr(data["train"].features["label"], "num_classes", 1)
    model = AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=outputs)
    with TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            learning_rate=1e-4,
            warmup_steps=20,
            per_device_train_batch_size=16,
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model,
            arguments,
            train_dataset=data["train"],
            processing_class=tokenizer,
            compute_metrics=compute_metrics,
        )
        trainer.train()
        return trainer.evaluate(data["test"])[f"eval_{METRICS[name]}"]


def languages(model: Path, folder: Path) -> None:
    for path in sorted((folder / "stsb-multi").rglob("*test*")):
        (pairs,) = read_splits(path, ReadOptions()).values()
        cosines = plain_cosines(load_model(model), BiMPMTokenizer.from_pretrained(model), pairs)
        cosine = np.corrcoef(cosines, pairs.labels)[0, 1]
        print(f"{path.relative_to(folder)}: {evaluate(model, path)['pearson']:.4f}, cosine {cosine:.4f}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["fine-tuned", "languages"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    if args.job == "languages":
        languages(args.model, args.data)
    else:
        for name in ("sick", "mrpc", "stsb"):
            print(f"{name}: {METRICS[name]} {fine_tuned(name, args.data):.4f}")
