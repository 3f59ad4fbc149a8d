"""Pairs that Quora lacks, labelled by rule: statements, phrases, negations, opposites, numbers and roles."""

import re
from collections import Counter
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
NO_ROLE = re.compile(r"i|you|it|is|are|be|much|way|so|the|an?|one|my|any|get", re.IGNORECASE)
NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}\b")
ARTICLE_OF_A_NAME = re.compile(r"\b([Tt]he|[Aa]n?) (?=[A-Z])")
# Written by a language model.
OPPOSITES = re.findall(
    r"(\w+)/(\w+)",
    """
    good/bad great/terrible excellent/awful best/worst better/worse cheap/expensive cheaper/costlier hot/cold
    warm/cool big/small large/tiny long/short tall/short high/low higher/lower highest/lowest fast/slow
    faster/slower early/late easy/hard easy/difficult new/old young/old rich/poor strong/weak heavy/light
    happy/sad full/empty clean/dirty wet/dry safe/dangerous true/false right/wrong legal/illegal
    possible/impossible positive/negative public/private first/last most/least more/less maximum/minimum
    before/after inside/outside above/below up/down on/off with/without always/never open/close open/closed
    opens/closes start/stop starts/ends begin/end buy/sell bought/sold buying/selling win/lose won/lost
    gain/lose increase/decrease increased/decreased rise/fall rose/fell add/remove create/delete
    install/uninstall enable/disable lock/unlock block/unblock connect/disconnect activate/deactivate
    upload/download import/export send/receive push/pull enter/leave arrive/depart accept/reject allow/forbid
    love/hate like/dislike agree/disagree remember/forget pass/fail success/failure profit/loss
    advantages/disadvantages pros/cons borrow/lend deposit/withdraw hide/show join/quit""",
)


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


def opposed(text: str, random: Random) -> str | None:
    words = words_of(text)
    forms = [
        (old, new)
        for pair in OPPOSITES
        for old, new in (pair, pair[::-1])
        if old in words and new not in words
    ]
    # Taking the common words only now and then lets the rare ones count.
    if not forms or (
        (form := random.choice(forms))[0] in ("on", "with", "best", "good", "like", "most")
        and random.random() < 0.9
    ):
        return None
    return re.sub(rf"\b{form[0]}\b", form[1], text, count=1, flags=re.IGNORECASE)


def find_roles(text: str) -> re.Match[str] | None:
    """Two different words that cannot change places without changing the meaning."""
    for found in filter(None, (pattern.search(text) for pattern in ROLES)):
        if found[1].lower() != found[2].lower() and not any(map(NO_ROLE.fullmatch, found.groups())):
            return found
    return None


def cast(roles: re.Match[str], first: str, second: str) -> str:
    text = roles.string
    return (
        text[: roles.start(1)] + first + text[roles.end(1) : roles.start(2)] + second + text[roles.end(2) :]
    )


def swapped(text: str, random: Random) -> str | None:
    return cast(roles, roles[2], roles[1]) if (roles := find_roles(text)) else None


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
    figures = [(rf"\b{word}\b", str(number)) for number, word in enumerate(NUMBER_WORDS, 2)]
    forms += [form for form in figures if re.search(form[0], text)]
    return re.sub(*random.choice(forms), text, count=1)


def edited_pairs(
    duplicates: list[tuple[str, str]], statements: list[str], edits: list[Edit], each: int, seed: int = 0
) -> list[Row]:
    """Up to `each` edits of every kind. One side edited is no duplicate; both sides edited alike is one."""
    random, rows = Random(seed), list[Row]()
    sources = [*duplicates, *((text, text) for text in statements)]
    for edit in edits:
        random.shuffle(sources)
        edited = ((first, second, changed) for first, second in sources if (changed := edit(second, random)))
        for _, (first, second, changed) in zip(range(each), edited, strict=False):
            # A paraphrase that lacks the number or the roles may still agree with the changed text.
            other = first if edit(first, random) and random.random() < 0.5 else second
            same = random.choice([second, changed])
            rows += [(restyled(other, random), changed, 0), (restyled(same, random), same, 1)]
    return rows


def recast_pairs(texts: list[str], count: int, seed: int = 0) -> list[Row]:
    """Sentences with two names in their roles, against the same order and against the other."""
    random, rows = Random(seed), list[Row]()
    names = [name for name, seen in Counter(NAME.findall("\n".join(texts))).items() if seen >= 10]
    sentences = [roles for text in texts if len(text) < 80 and (roles := find_roles(text))]
    kinds = Counter(roles.re for roles in sentences)
    for roles in random.choices(sentences, [1 / kinds[roles.re] for roles in sentences], k=count):
        chosen = random.sample(names, 2)
        text, other = (ARTICLE_OF_A_NAME.sub("", cast(roles, *order)) for order in (chosen, chosen[::-1]))
        rows += [(restyled(text, random), other, 0), (restyled(text, random), text, 1)]
    return rows


def phrase_pairs(texts: list[str], count: int, seed: int = 0) -> list[Row]:
    """Phrases of one to three words, against themselves and with their longest word replaced."""
    random, rows = Random(seed), list[Row]()
    sentences = [words for text in random.sample(texts, count) if len(words := re.findall(r"\w+", text)) > 3]
    for words in sentences:
        size = random.choice([1, 1, 2, 3])
        start = random.randrange(len(words) - size + 1)
        phrase = words[start : start + size]
        old, new = max(phrase, key=len), max(random.sample(random.choice(sentences), 2), key=len)
        if old.lower() != new.lower():
            text = " ".join(phrase)
            rows += [(text, text, 1), (text, text.replace(old, new), 0)]
    return rows


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def overlap(first: set[str], second: set[str]) -> float:
    """The share of their words that is in both."""
    return len(first & second) / max(len(first | second), 1)


def from_inference(premise: str, hypothesis: str, label: str) -> Row | None:
    """Of two short statements, an entailed one in nearly the same words is taken for a paraphrase."""
    first, second = words_of(premise), words_of(hypothesis)
    if len(first) > 14 or abs(len(first) - len(second)) > 2:
        return None
    if label == "entailment":
        return (premise, hypothesis, 1) if overlap(first, second) >= 0.45 else None
    return (premise, hypothesis, 0) if label == "contradiction" else None
