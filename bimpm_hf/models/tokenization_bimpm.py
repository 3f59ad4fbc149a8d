"""The tokenizer: whole words where the vocabulary has them, and bytes for the rest."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE
from transformers import TokenizersBackend
from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from .vocabulary import CODE, FIRST_WORD, INVISIBLE, MARKER, PAD, SEP, WORD, tokens_for

OLD_MAX_LENGTH = 4096  # in folders of format 1


class BiMPMTokenizer(TokenizersBackend):
    """Encodes a pair as `first [SEP] second [SEP]`. No text is lost to an unknown token."""

    model_input_names = ["input_ids", "token_type_ids", "attention_mask"]  # noqa: RUF012
    _auto_class = "AutoTokenizer"

    @classmethod
    def from_words(cls, words: Iterable[str], do_lower_case: bool = True, whole_codes: bool = False) -> Self:
        """A tokenizer that knows `words`, which are distinct and spelled as it would spell them.

        With `whole_codes`, a code such as ps-lx350h is one word, which suits a model with spelling vectors.
        """
        tokens = tokens_for(words)
        vocab = {token: index for index, token in enumerate(tokens)}
        backend = Tokenizer(BPE(vocab, merges=[], byte_fallback=True, ignore_merges=True))
        backend.normalizer = normalizers.Sequence(
            [
                normalizers.Replace(Regex(INVISIBLE), ""),
                normalizers.NFKC(),
                *([normalizers.Lowercase()] if do_lower_case else []),
                normalizers.Replace("’", "'"),
                normalizers.Replace(MARKER, "_"),
            ]
        )
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(
                    Regex(f"{CODE}|{WORD}" if whole_codes else WORD), behavior="removed", invert=True
                ),
                pre_tokenizers.Metaspace(MARKER, prepend_scheme="always", split=False),
            ]
        )
        backend.post_processor = processors.TemplateProcessing(
            single="$A [SEP]", pair="$A [SEP] $B:1 [SEP]:1", special_tokens=[("[SEP]", SEP)]
        )
        backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace(MARKER)])
        return cls(
            tokenizer_object=backend,
            pad_token=tokens[PAD],
            sep_token=tokens[SEP],
            split_special_tokens=True,
        )

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """A limit in ids would cut unknown words far too early. The model has its own, in words."""
        tokenizer = super().from_pretrained(*args, **kwargs)
        if tokenizer.model_max_length == OLD_MAX_LENGTH and "model_max_length" not in kwargs:
            tokenizer.model_max_length = VERY_LARGE_INTEGER
        return tokenizer

    def known_words(self) -> list[str]:
        """The words that have an id of their own, in the order of their ids."""
        tokens = self.convert_ids_to_tokens(list(range(FIRST_WORD, len(self))))
        return [token.removeprefix(MARKER) for token in tokens]

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        backend = self.backend_tokenizer
        # A known word keeps its vector. A new one must not match inside other words.
        words = [
            AddedToken(new, single_word=True) if isinstance(new, str) else new
            for new in new_tokens
            if special_tokens
            or backend.token_to_id(MARKER + backend.normalizer.normalize_str(str(new))) is None
        ]
        return super()._add_tokens(words, special_tokens)

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> tuple[str, ...]:
        """Also makes `tokenizer.json` right for those who read it with `tokenizers` alone."""
        self.backend_tokenizer.no_padding()  # both are left over from the last call
        self.backend_tokenizer.no_truncation()
        files = super().save_pretrained(save_directory, *args, **kwargs)
        for path in (Path(file) for file in files if str(file).endswith("tokenizer.json")):
            saved = json.loads(path.read_bytes())
            # Listed there, "[SEP]" in a user's text would end the sentence. Loading lists them again.
            saved["added_tokens"] = [token for token in saved["added_tokens"] if token["id"] > SEP]
            path.write_text(json.dumps(saved, ensure_ascii=False), encoding="utf-8")
        return files
