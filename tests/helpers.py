import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from datasets import DatasetDict
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from bimpm_hf import BiMPMTokenizer, load_pairs
from bimpm_hf.architectures import ARCHITECTURES
from bimpm_hf.models.vocabulary import FIRST_WORD

ROOT = Path(__file__).parents[1]
PAIRS_FILE = ROOT / "examples" / "support_questions.csv"
ROWS = [tuple(row) for row in csv.reader(PAIRS_FILE.read_text().splitlines()[1:])]
ODD_PAIRS = [
    ("", ""),
    ("order", ""),
    ("", "order"),
    ("zzyzx qwfp", "qwfp"),
    ("退款要多久？", "Где мой заказ? 🙂"),
    ("a [SEP] b [PAD]", "▁ <0x41>  two  spaces"),
    ("where is my order " * 12, "x" * 70),
]
PAIRS = [row[:2] for row in ROWS[:30]] + ODD_PAIRS
WORDS = ["where", "is", "my", "order", "how", "do", "i", "?", "naïve", "退"]
TINY = {"hidden_size": 12, "num_perspectives": 3, "aggregation_size": 10, "classifier_hidden_size": 12}
SPELLING = {"spelling_size": 32, "num_hashed_words": 11, "typo_rate": 0.1, "char_hidden_size": 0}
TINY_FLAGS = [f"--set={name}={value}" for name, value in TINY.items()]


# The examples are too few to generalise from with random vectors, so tests validate on what they train on.
MEMORISED = DatasetDict(dict.fromkeys(("train", "validation"), load_pairs(PAIRS_FILE)["train"]))


def write_vectors(path):
    """Random vectors for most words of the example pairs."""
    words = sorted({word for row in ROWS for word in re.findall(r"\w+|\S", f"{row[0]} {row[1]}".lower())})
    random = np.random.default_rng(0)
    kept = [word for index, word in enumerate(words) if index % 10]
    path.write_text(
        "".join(f"{word} {' '.join(map(str, random.normal(size=16).round(3)))}\n" for word in kept)
    )
    return path


def random_model(architecture="bimpm", seed=0, **values):
    """A tiny model in which no weight is zero, and its tokenizer."""
    torch.manual_seed(seed)
    model_class = ARCHITECTURES[architecture]
    sizes = {
        "word_size": 6,
        "char_size": 3,
        "char_hidden_size": 4,
        "hidden_size": 5,
        "classifier_hidden_size": 7,
    }
    if architecture == "bimpm":
        sizes |= {"num_perspectives": 3, "aggregation_size": 4}
    config = model_class.config_class(vocab_size=FIRST_WORD + len(WORDS), **sizes | values)
    model = model_class(config).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight[1 if "offsets" in name else 0 :].normal_(std=0.5)
    if config.num_hashed_words:
        model.backbone.words.hashed.counters.random_(256)
    model.backbone.words.set_vocabulary(WORDS, torch.randn(len(WORDS), config.word_size))
    return model, BiMPMTokenizer.from_words(WORDS, whole_codes=config.spelling_size > 0)


def load(folder, **options):
    return AutoModelForSequenceClassification.from_pretrained(
        folder, **options
    ), AutoTokenizer.from_pretrained(folder)


def save(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def encode(tokenizer, pairs, **options):
    return tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt", **options)


def logits_of(model, tokenizer, pairs, **options):
    with torch.no_grad():
        return model(**encode(tokenizer, pairs, **options)).logits


def run_python(*arguments, check=True, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    assert result.returncode == 0 or not check, result.stderr
    return result


def python_blocks(markdown):
    return re.findall(r"```python\n(.*?)```", markdown, re.DOTALL)


def task_of(dataset):
    """The task of a split that `load_pairs` gave, as its columns show it."""
    if "group" in dataset.features:
        return "ranking"
    return "classes" if hasattr(dataset.features["label"], "names") else "scores"
