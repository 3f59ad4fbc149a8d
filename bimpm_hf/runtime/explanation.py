"""Why a pair got its score: how its words align, and what each word does to the score."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from ..errors import InputError
from ..models.modeling_pair import PairForSequenceClassification
from .rendering import render_html, render_terminal
from .scoring import activate

MAX_WORDS = 200  # a sentence; the pair is scored once for each of its words


@dataclass(frozen=True)
class Explanation:
    """
    Attributes:
        score: The pair's score for `label`.
        words, effects: For each of the two sentences, its words as written, and how much the score falls when
            that word is removed.
        alignment: A row for each word of the first sentence: its cosine in context with each of the second.
    """

    label: str
    score: float
    words: list[list[str]]
    effects: list[list[float]]
    alignment: list[list[float]]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_html(self) -> str:
        """A whole page that needs no other file."""
        return render_html(self, page=True)

    def to_text(self, colour: bool = True) -> str:
        return render_terminal(self, colour)

    def _repr_html_(self) -> str:
        return render_html(self, page=False)


@torch.inference_mode()
def explain(
    model: PairForSequenceClassification, tokenizer: Tokenizer, text: str, text_pair: str, column: int
) -> Explanation:
    encoding: Any = tokenizer.encode(text, text_pair)
    owners = list(zip(encoding.sequence_ids, encoding.word_ids, strict=True))
    read = [
        key
        for key in dict.fromkeys(owners)
        if key[0] is not None and key[1] < model.config.max_sentence_length
    ]
    words: list[list[str]] = [[], []]
    for side, word in read:
        words[side].append((text, text_pair)[side][slice(*encoding.word_to_chars(word, side))].strip())
    if (longest := max(map(len, words))) > MAX_WORDS:
        raise InputError(
            f"Expected at most {MAX_WORDS} words a sentence to explain, but got {longest}; shorten it."
        )

    # The first row is the whole pair; each other row masks one word out.
    masks = torch.tensor([[owner != key for owner in owners] for key in ["none", *read]], device=model.device)
    input_ids = torch.tensor([encoding.ids], device=model.device)
    logits = torch.cat([model(input_ids.expand_as(mask), mask).logits for mask in masks.split(64)])
    scores = activate(logits.cpu().double().numpy(), model.config).reshape(logits.shape)[:, column]
    alignment = model(input_ids, output_attentions=True).attentions[0][0, : len(words[0]), : len(words[1])]
    effects = [side.tolist() for side in np.split(scores[0] - scores[1:], [len(words[0])])]
    return Explanation(
        model.config.output_names[column], float(scores[0]), words, effects, alignment.tolist()
    )
