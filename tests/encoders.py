"""Tiny random encoders, with each family's kind of tokenizer."""

import json

import torch
from helpers import PAIRS_FILE, ROWS
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, TokenizersBackend

from bimpm_hf import new_model

KINDS = ["bert", "mpnet", "roberta", "xlm-roberta", "distilbert", "electra", "modernbert"]
SIZES = {"hidden_size": 5, "num_perspectives": 3, "aggregation_size": 4, "classifier_hidden_size": 7}
SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
BERT_SPECIAL = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}


def tiny_tokenizer(kind):
    texts = [text for row in ROWS for text in row[:2]] + ["query: passage:"]
    special = SPECIAL if "roberta" in kind or kind == "mpnet" else BERT_SPECIAL
    common = {"special_tokens": list(special.values()), "show_progress": False}
    if kind in ("roberta", "modernbert"):
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=350, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **common
        )
    elif kind == "xlm-roberta":
        backend = Tokenizer(models.Unigram())
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        )
        trainer = trainers.UnigramTrainer(vocab_size=200, unk_token=special["unk_token"], **common)
    else:
        backend = Tokenizer(models.WordPiece(unk_token=special["unk_token"]))
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        )
        trainer = trainers.WordPieceTrainer(vocab_size=200, **common)
    backend.train_from_iterator(texts, trainer)
    backend.post_processor = processors.BertProcessing((special["sep_token"], 2), (special["cls_token"], 0))
    return TokenizersBackend(tokenizer_object=backend, **special)


def save_encoder(folder, kind="bert", prompts=None, max_seq_length=None, pooling="mean", **values):
    """With `prompts` or `max_seq_length`, in the layout of sentence-transformers."""
    tokenizer = tiny_tokenizer(kind)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    others = {"vocab_size": len(tokenizer), "max_position_embeddings": 64, "initializer_range": 0.3}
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
