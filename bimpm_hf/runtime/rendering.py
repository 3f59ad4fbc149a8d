"""An explanation as a web page, and for a terminal."""

import shutil
from html import escape
from typing import TYPE_CHECKING

from ..terminal import printable

if TYPE_CHECKING:
    from .explanation import Explanation

Colour = tuple[int, ...]
# Distinct to colour-blind readers too.
RAISES, LOWERS, ALIGNS = (70, 160, 230), (245, 150, 60), (120, 80, 200)
LEGEND = "Blue words raise the score and orange words lower it, as measured by removing each."
STYLE = """
.bimpm { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; padding: 12px 20px; }
.bimpm h2 { margin: 0 0 8px; font-size: 20px; }
.bimpm p { margin: 6px 0; overflow-wrap: anywhere; }
.bimpm p span { padding: 2px 3px; border-radius: 4px; font-size: 18px; line-height: 1.8; }
.bimpm .note { color: #666; font-size: 13px; margin: 10px 0; }
.bimpm .map { overflow: auto; max-height: 80vh; }
.bimpm table { border-collapse: separate; border-spacing: 1px; }
.bimpm td { min-width: 26px; height: 26px; padding: 0; }
.bimpm th { font-weight: normal; white-space: nowrap; position: sticky; background: #fff; }
.bimpm th div { overflow: hidden; text-overflow: ellipsis; max-inline-size: 10em; }
.bimpm thead th { top: 0; vertical-align: bottom; padding: 0 0 4px; z-index: 1; }
.bimpm thead th div { writing-mode: vertical-lr; margin: auto; }
.bimpm tbody th { left: 0; text-align: right; padding: 0 8px 0 0; }
"""


def tint(colour: Colour, strength: float) -> Colour:
    return tuple(round(255 + (channel - 255) * min(max(strength, 0), 1)) for channel in colour)


def tinted_words(explanation: Explanation) -> list[list[tuple[str, float, Colour]]]:
    strongest = max((abs(effect) for side in explanation.effects for effect in side), default=0) or 1
    return [
        [
            (word, effect, tint(RAISES if effect > 0 else LOWERS, abs(effect) / strongest))
            for word, effect in zip(words, effects, strict=True)
        ]
        for words, effects in zip(explanation.words, explanation.effects, strict=True)
    ]


def render_html(explanation: Explanation, page: bool) -> str:
    def painted(tag: str, colour: Colour, title: str, text: str = "") -> str:
        return f'<{tag} style="background:#{bytes(colour).hex()}" title="{title}">{escape(text)}</{tag}>'

    first, second = (
        [f'<th><div dir="auto">{escape(word)}</div></th>' for word in side] for side in explanation.words
    )
    sentences = (
        " ".join(painted("span", colour, f"{effect:+z.3f}", word) for word, effect, colour in side)
        or "(empty)"
        for side in tinted_words(explanation)
    )
    rows = (
        head + "".join(painted("td", tint(ALIGNS, cosine), f"{cosine:.2f}") for cosine in cosines)
        for head, cosines in zip(first, explanation.alignment, strict=True)
    )
    body = (
        f'<div class="bimpm"><style>{STYLE}</style>'
        f"<h2>{escape(explanation.label)}: {explanation.score:.3f}</h2>"
        + "".join(f'<p dir="auto">{sentence}</p>' for sentence in sentences)
        + f'<p class="note">{LEGEND}<br>Darker cells are words that are more alike in context.</p>'
        f'<div class="map"><table><thead><tr><th></th>{"".join(second)}</tr></thead>'
        f"<tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table></div></div>"
    )
    head = '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>Why this score</title>\n'
    return f"{head}{body}</html>\n" if page else body


def render_terminal(explanation: Explanation, colour: bool) -> str:
    from rich.cells import cell_len  # a server's install leaves it out

    def painted(text: str, background: Colour) -> str:
        return "\x1b[38;2;0;0;0;48;2;{};{};{}m{}\x1b[0m".format(*background, text) if colour else text

    lines = [f"{printable(explanation.label)}: {explanation.score:.3f}", ""]
    for side in tinted_words(explanation):
        shown = (
            painted(printable(word), tone) + ("" if colour else f"({effect:+z.2f})")
            for word, effect, tone in side
        )
        lines.append(" ".join(shown) or "(empty)")
    lines += ["", LEGEND if colour else "Each number is how much the score falls without that word."]

    first, second = ([printable(word)[:14] for word in side] for side in explanation.words)
    margin = max(map(cell_len, first), default=0) + 1
    # The map is cut into blocks of columns that fit the terminal.
    blocks: list[list[tuple[int, int]]] = []
    used = room = shutil.get_terminal_size().columns
    for index, word in enumerate(second):
        width = max(cell_len(word), 4) + 1
        if used + width > room:
            blocks.append([])
            used = margin
        blocks[-1].append((index, width))
        used += width
    for block in blocks:
        lines += [
            "",
            " " * margin + "".join(second[i] + " " * (width - cell_len(second[i])) for i, width in block),
        ]
        for word, cosines in zip(first, explanation.alignment, strict=True):
            cells = (
                painted(f"{cosines[i]:z.1f}".ljust(width), tint(ALIGNS, cosines[i])) for i, width in block
            )
            lines.append(word + " " * (margin - cell_len(word)) + "".join(cells))
    return "\n".join(lines)
