"""An encoder's tokenizer, turned into one that writes pairs as all our models read them."""

import json
from typing import Any

from tokenizers import Tokenizer, processors

from ...models.tokenization_bimpm import BiMPMTokenizer
from ...models.vocabulary import FIRST_WORD, PAD, SEP

# No piece holds a space, so no text can give one of these.
RESERVED = ["[no piece]", "[end of text]", *(f"[reserved {index}]" for index in range(SEP + 1, FIRST_WORD))]


def special_ids(original: Tokenizer) -> tuple[list[int], list[int]]:
    """The ids that the encoder expects before and after a text."""
    encoding = original.encode("a")
    text = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
    return encoding.ids[: text[0]], encoding.ids[text[-1] + 1 :]


def pair_tokenizer(original: Tokenizer, prompts: tuple[str, str]) -> BiMPMTokenizer:
    """The same pieces, with ids from `FIRST_WORD` on. Each side's prompt comes before its text."""
    saved = json.loads(original.to_str())
    shift_vocabulary(saved)
    saved["normalizer"] = saved["normalizer"] or {"type": "Sequence", "normalizers": []}
    if all(prompt.endswith(" ") for prompt in prompts) and "add_prefix_space" in (
        saved["pre_tokenizer"] or {}
    ):
        saved["pre_tokenizer"]["add_prefix_space"] = True  # that space belongs to the text's first piece
    backend = Tokenizer.from_str(json.dumps(saved))

    encoded = [original.encode(prompt.rstrip(" "), add_special_tokens=False) for prompt in prompts]
    special_tokens = [
        {"id": name, "ids": [index + FIRST_WORD for index in prompt.ids], "tokens": prompt.tokens}
        for name, prompt in zip(("first", "second"), encoded, strict=True)
    ]
    backend.post_processor = processors.TemplateProcessing(
        single="first $A end second:1 end:1",  # transformers drops an empty second text
        pair="first $A end second:1 $B:1 end:1",
        special_tokens=[*special_tokens, {"id": "end", "ids": [SEP], "tokens": [RESERVED[SEP]]}],
    )
    return BiMPMTokenizer(
        tokenizer_object=backend, pad_token=RESERVED[PAD], sep_token=RESERVED[SEP], split_special_tokens=True
    )


def shift_vocabulary(saved: dict[str, Any]) -> None:
    """Make room for our ids in the contents of a tokenizer.json. The encoder's special tokens become text."""
    model, added = saved["model"], sorted(saved["added_tokens"], key=lambda token: token["id"])
    if model["type"] == "Unigram":
        beyond = [[token["content"], 0.0] for token in added if token["id"] >= len(model["vocab"])]
        model["vocab"] = [*([token, 0.0] for token in RESERVED), *model["vocab"], *beyond]
        model["unk_id"] += FIRST_WORD
    else:
        pieces = model["vocab"] | {token["content"]: token["id"] for token in added}
        model["vocab"] = {token: index for index, token in enumerate(RESERVED)}
        model["vocab"] |= {piece: index + FIRST_WORD for piece, index in pieces.items()}
    saved["added_tokens"] = [
        token | {"id": token["id"] + FIRST_WORD} for token in added if not token["special"]
    ]
