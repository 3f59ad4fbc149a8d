"""Why a pair got its score: how its words align, and what each word does to the score."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..task import Task
from .rendering import render_html, render_terminal
from .scoring import Scorer
from .sentences import is_an_encoders
from .written_words import whole_words, words_of_pieces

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
    find_words = words_of_pieces if is_an_encoders(scorer.tokenizer) else whole_words
    sides = [find_words(encoding, side, each, scorer.config) for side, each in enumerate((text, text_pair))]
    words = [[word.text for word in side] for side in sides]
    if (longest := max(map(len, words))) > MAX_WORDS:
        raise InputError(
            f"Expected at most {MAX_WORDS} words a sentence to explain, but got {longest}; shorten it."
        )

    # The first row is the whole pair; each other row masks one word out.
    ids, task = np.array(encoding.ids), Task.of_model(scorer.config)
    left_out = [[], *(word.places for side in sides for word in side)]
    masks = np.array([~np.isin(np.arange(len(ids)), places) for places in left_out])
    scores = task.activate(engine.masked_logits(ids, masks))[:, column]
    effects = [side.tolist() for side in np.split(scores[0] - scores[1:], [len(words[0])])]
    cosines = engine.alignment(ids)
    alignment = [[float(cosines[a.states][:, b.states].max()) for b in sides[1]] for a in sides[0]]
    return Explanation(task.outputs[column], float(scores[0]), words, effects, alignment)
