"""Pairs that Quora lacks, labelled by rule: statements, negations, changed numbers and swapped roles."""

import re
from collections.abc import Callable
from random import Random

Edit = Callable[[str, Random], str | None]
Row = tuple[str, str, int]

AUXILIARY = r"\b(is|are|was|were|does|do|did|should|could|would|has|have)\b"
NEGATIVE = re.compile(r"\b(not|no|never|cannot|without)\b|n't", re.IGNORECASE)
NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NUMBER = re.compile(rf"\b(\d+|{'|'.join(NUMBER_WORDS)})\b", re.IGNORECASE)
ROLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\bfrom (?:the |an? |my )?(\w+) (?:to|into) (?:the |an? |my )?(\w+)\b",
        r"\b(?:convert|translate|turn) (?:the |an? |my )?(\w+) (?:to|into) (?:the |an? |my )?(\w+)\b",
        r"\b(\w+) (?:is |are )?(?:\w+er|worse|more \w+|less \w+) than (?:the |an? )?(\w+)\b",
        r"^(?:the|an?) (\w+) (?:is \w+ing|\w+s|\w+ed) (?:\w+ )?(?:the|an?) (\w+)\W*$",
        r"\b(?:does|do|did) (?:the )?(\w+) (?:hate|love|attack|help|beat|cause|affect) (?:the )?(\w+)\b",
    )
]
NO_ROLES = {
    "i",
    "you",
    "it",
    "is",
    "are",
    "be",
    "much",
    "way",
    "so",
    "the",
    "a",
    "an",
    "one",
    "my",
    "any",
    "get",
}


def negated(text: str, random: Random) -> str | None:
    if NEGATIVE.search(text):
        return None
    forms = [(AUXILIARY, r"\1 not"), (AUXILIARY, r"\1n't"), (r"\b(I|you|we|they) (?=\w)", r"\1 never ")]
    forms += [(r"^(I|You|We|They) (?!am|are|was|were|can)", r"\1 don't "), (r"\b(can|will|am)\b", r"\1 not")]
    edits = [
        edit
        for pattern, new in forms
        if (edit := re.sub(pattern, new, text, count=1, flags=re.IGNORECASE)) != text
    ]
    return random.choice(edits) if edits else None


def renumbered(text: str, random: Random) -> str | None:
    if not (found := list(NUMBER.finditer(text))):
        return None
    old = random.choice(found)
    if old[0].isdecimal():
        new = str(
            random.choice([int(old[0]) + random.randint(1, 9), int(old[0]) * 10 + 10, int(old[0]) * 2 + 1])
        )
    else:
        new = random.choice([word for word in NUMBER_WORDS if word != old[0].lower()])
    return text[: old.start()] + new + text[old.end() :]


def swapped(text: str, random: Random) -> str | None:
    for found in filter(None, (pattern.search(text) for pattern in ROLES)):
        if len({found[1].lower(), found[2].lower()} - NO_ROLES) == 2:
            return (
                text[: found.start(1)]
                + found[2]
                + text[found.end(1) : found.start(2)]
                + found[1]
                + text[found.end(2) :]
            )
    return None


def restyled(text: str, random: Random) -> str:
    """The same meaning, so that a near copy alone is no sign of a difference."""
    forms = [
        (r"[.?!]\s*$", ""),
        (r"n't\b", " not"),
        (r"\b(is|are|does|do|did) not\b", r"\1n't"),
        (r"\bthe ", ""),
    ]
    forms += [
        (r"\ba ", "the "),
        (r"\b(is|are|was) ", r"\1 really "),
        (r"^", "So, "),
        (r"\b(can|do) I\b", "should I"),
    ]
    return re.sub(*random.choice(forms), text, count=1)


def edited_pairs(
    duplicates: list[tuple[str, str]], statements: list[str], each: int, seed: int = 0
) -> list[Row]:
    """Up to `each` edits of every kind. One side edited is no duplicate; both sides edited alike is one."""
    random, rows = Random(seed), list[Row]()
    sources = [*duplicates, *((text, text) for text in statements)]
    edits: list[Edit] = [negated, renumbered, swapped]
    for edit in edits:
        random.shuffle(sources)
        edited = ((first, second, changed) for first, second in sources if (changed := edit(second, random)))
        for _, (first, second, changed) in zip(range(each), edited, strict=False):
            # A paraphrase that lacks the number or the roles may still agree with the changed text.
            other = first if edit(first, random) and random.random() < 0.5 else second
            same = random.choice([second, changed])
            rows += [(restyled(other, random), changed, 0), (restyled(same, random), same, 1)]
    return rows


def from_inference(premise: str, hypothesis: str, label: str) -> Row | None:
    """Of two short statements, an entailed one in nearly the same words is taken for a paraphrase."""
    first, second = (set(re.findall(r"\w+", text.lower())) for text in (premise, hypothesis))
    if len(first) > 14 or abs(len(first) - len(second)) > 2:
        return None
    if label == "entailment":
        return (premise, hypothesis, 1) if len(first & second) >= 0.45 * len(first | second) else None
    return (premise, hypothesis, 0) if label == "contradiction" else None
