"""Tiny random encoders, with each family's kind of tokenizer."""

import json
import re
import string
from collections import Counter

import torch
from helpers import PAIRS_FILE, ROWS
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer
from transformers import AutoConfig, AutoModel, TokenizersBackend

from bimpm_hf import new_model

KINDS = ["bert", "mpnet", "roberta", "xlm-roberta", "distilbert", "electra", "modernbert"]
SIZES = {"hidden_size": 5, "num_perspectives": 3, "aggregation_size": 4, "classifier_hidden_size": 7}
SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
BERT_SPECIAL = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
TEXTS = [text for row in ROWS for text in row[:2]]


def tiny_tokenizer(kind):
    """It knows the commonest words of the examples, and spells the rest."""
    special = SPECIAL if "roberta" in kind or kind == "mpnet" else BERT_SPECIAL
    reserved, letters = list(special.values()), list(string.ascii_letters + string.digits + "?,.:")
    words = [word for word, _ in Counter(re.findall("[a-z]{2,}", " ".join(TEXTS))).most_common(120)]
    if kind in ("roberta", "modernbert"):
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = BpeTrainer(
            vocab_size=400, initial_alphabet=alphabet, special_tokens=reserved, show_progress=False
        )
        backend.train_from_iterator(TEXTS, trainer)
    elif kind == "xlm-roberta":
        pieces = [*reserved, "▁", *letters, *(f"▁{word}" for word in words)]
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        )
    else:
        pieces = [*reserved, *letters, *(f"##{letter}" for letter in letters), *words]
        backend = Tokenizer(
            models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token=reserved[3])
        )
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        )
    backend.post_processor = processors.BertProcessing((special["sep_token"], 2), (special["cls_token"], 0))
    return TokenizersBackend(tokenizer_object=backend, **special)


def save_encoder(folder, kind="bert", prompts=None, max_seq_length=None, pooling="mean", **values):
    """With `prompts` or `max_seq_length`, in the layout of sentence-transformers."""
    tokenizer = tiny_tokenizer(kind)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    others = {"vocab_size": len(tokenizer), "max_position_embeddings": 64, "initializer_range": 0.1}
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(kind, **sizes | ids | others | values)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if prompts or max_seq_length:
        (folder / "1_Pooling").mkdir()
        modules = enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
        files = {
            "modules.json": [
                {
                    "idx": index,
                    "name": str(index),
                    "path": path,
                    "type": f"sentence_transformers.models.{name}",
                }
                for index, (path, name) in modules
            ],
            "config_sentence_transformers.json": {"prompts": prompts or {}},
            "sentence_bert_config.json": {"max_seq_length": max_seq_length or 62},
            "1_Pooling/config.json": {"embedding_dimension": 16, "pooling_mode": pooling},
        }
        for name, contents in files.items():
            (folder / name).write_text(json.dumps(contents))
    return folder


def random_model_on(encoder, data=PAIRS_FILE, **values):
    """A tiny model in which no weight is zero, and its tokenizer."""
    torch.manual_seed(0)
    model, tokenizer = new_model(data, encoder=encoder, **SIZES | values)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if not name.startswith("backbone.words."):
                weight.normal_(std=0.5)
    return model.eval(), tokenizer
