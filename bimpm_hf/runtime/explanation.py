"""Why a pair got its score: how its words align, and what each word does to the score."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..task import Task
from .rendering import render_html, render_terminal
from .scoring import Scorer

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


def explain(scorer: Scorer, text: str, text_pair: str, column: int) -> Explanation:
    engine: Any = scorer.engine  # only the torch engine can mask words and show their alignment
    encoding: Any = scorer.tokenizer.encode(text, text_pair)
    owners = list(zip(encoding.sequence_ids, encoding.word_ids, strict=True))  # each id's sentence and word
    limit = scorer.config.max_sentence_length
    read = [(side, word) for side, word in dict.fromkeys(owners) if side is not None and word < limit]
    words: list[list[str]] = [[], []]
    for side, word in read:
        words[side].append((text, text_pair)[side][slice(*encoding.word_to_chars(word, side))].strip())
    if (longest := max(map(len, words))) > MAX_WORDS:
        raise InputError(
            f"Expected at most {MAX_WORDS} words a sentence to explain, but got {longest}; shorten it."
        )

    # The first row is the whole pair; each other row masks one word out.
    masks = np.array([[owner != left_out for owner in owners] for left_out in ["none", *read]])
    ids, task = np.array(encoding.ids), Task.of_model(scorer.config)
    scores = task.activate(engine.masked_logits(ids, masks))[:, column]
    effects = [side.tolist() for side in np.split(scores[0] - scores[1:], [len(words[0])])]
    alignment = engine.alignment(ids)[: len(words[0]), : len(words[1])]
    return Explanation(task.outputs[column], float(scores[0]), words, effects, alignment.tolist())
