"""Pairs that the sources lack, labelled by rule: near copies that differ, and rewordings that do not."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random

from styles import NUMBERS, padded, restyled

Edit = Callable[[str, Random], str | None]
Pair = tuple[str, str]
Row = tuple[str, str, int]

AUXILIARY = r"\b(is|are|was|were|does|do|did|should|could|would|has|have)\b"
NEGATIVE = re.compile(r"\b(not|no|never|cannot|without)\b|n't", re.IGNORECASE)
NEGATIONS = [
    (AUXILIARY, r"\1 not"),
    (AUXILIARY, r"\1n't"),
    (r"\b(I|you|we|they) (?=\w)", r"\1 never "),
    (r"\b(I|you|we|they) (?=want|need|like|know|have|think|use|get|see)", r"\1 don't "),
    (r"\b(I|you|we|they|he|she|it) (\w{3,})ed\b", r"\1 didn't \2"),
    (r"\b(he|she|it|this) (?!was|has|does)(\w{3,})s\b", r"\1 doesn't \2"),
    (r"\b(will|am|'m|'s|'re)\b", r"\1 not"),
    (r"\bcan\b", "can't"),
    (r"\bcan\b", "cannot"),
    (r"\bwill\b", "won't"),
    (r"\b(is|are|have|has|with) (an?|some)\b", r"\1 no"),
    (r"^(please )(?=\w)", r"\1do not "),
]

NUMBER = re.compile(rf"\d+|\b({'|'.join(NUMBERS)})\b", re.IGNORECASE)
THING = r"(?:the |an? |my |our )?(\w+)"
ROLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\bfrom {THING} (?:\w+ )?(?:to|into) {THING}\b",
        rf"\b(?:convert|translate|turn|change|transfer|move|copy|forward) {THING} (?:to|into) {THING}\b",
        rf"\b(?:replace|substitute|swap|exchange|use) {THING} (?:with|for|instead of) {THING}\b",
        rf"\b(\w+) (?:is |are )?(?:\w+er|worse|more \w+|less \w+) than {THING}\b",
        r"^(?:the|an?|my) (\w+) (?:is \w+ing|\w+s|\w+ed) (?:\w+ )?(?:the|an?|my) (\w+)\W*$",
        rf"\b(?:does|do|did|can) {THING} (?:hate|love|attack|help|beat|cause|affect|pay|owe) {THING}\b",
        r"\b(Tom|Mary|John) (?!and |or )\w+ (?:\w+ )?(Tom|Mary|John)\b",
        rf"\b(\w+) (?:beat|beats|bought|sued|owes|paid|called|defeated|replaced|causes|hit|sent) {THING}\b",
    )
]
NO_ROLE = re.compile(r"i|you|it|is|are|be|much|way|so|the|an?|one|my|any|get|to|of|was|in|by|who|that", re.I)
NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}\b")
WORD = re.compile(r"[\w'-]+")
LONGEST_PHRASE = 4  # words; a longer one of the lexicon is only ever written, not looked for

# Each line is a list of meanings that differ, and each meaning a list of ways to say it.
LEXICON = [
    [meaning.split("/") for meaning in line.split(" | ")]
    for line in Path(__file__).with_name("lexicon.txt").read_text(encoding="utf-8").splitlines()
    if line and not line.startswith("#")
]
MEANINGS = defaultdict[str, list[list[str]]](list)
for ways in (ways for line in LEXICON for ways in line):
    for way in ways:
        MEANINGS[way].append(ways)


@cache
def phrases_in(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    runs = (words[at : at + size] for size in range(1, LONGEST_PHRASE + 1) for at in range(len(words)))
    return [phrase for phrase in dict.fromkeys(map(" ".join, runs)) if phrase in MEANINGS]


@cache
def pattern_of(phrase: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'-]){phrase}(?![\w'-])", re.IGNORECASE)


def replaced(text: str, old: str, new: str) -> str:
    return pattern_of(old).sub(new, text, count=1)


def reworded(text: str, random: Random, kept: str = "") -> str:
    """The same meaning, so that neither a near copy nor another word is by itself a sign of anything."""
    phrases = [phrase for phrase in phrases_in(text) if phrase not in kept and len(phrase) > 3]
    for phrase in random.sample(phrases, min(random.choice([0, 0, 1, 1, 2, 3]), len(phrases))):
        text = replaced(text, phrase, random.choice(random.choice(MEANINGS[phrase])))
    text = restyled(text, random)
    return padded(text, random) if random.random() < 0.15 else text


def negated(text: str, random: Random) -> str | None:
    if NEGATIVE.search(text):
        return None
    edits = (re.sub(*form, text, count=1, flags=re.IGNORECASE) for form in random.sample(NEGATIONS, 6))
    return next((edit for edit in edits if edit != text), None)


def renumbered(text: str, random: Random) -> str | None:
    if not (found := list(NUMBER.finditer(text))):
        return None
    old = random.choice(found)
    if old[0].isdecimal():
        value = int(old[0])
        new = str(random.choice([value + random.randint(1, 9), max(value, 1) * random.choice([2, 3, 5, 10])]))
    else:
        new = random.choice([word for word in NUMBERS if word != old[0].lower()])
    return text[: old.start()] + new + text[old.end() :]


def find_roles(text: str) -> re.Match[str] | None:
    """Two different words that cannot change places without changing the meaning."""
    for found in filter(None, (pattern.search(text) for pattern in ROLES)):
        if found[1].lower() != found[2].lower() and not any(map(NO_ROLE.fullmatch, found.groups())):
            return found
    return None


def cast(roles: re.Match[str], first: str, second: str) -> str:
    text, (start, end), (other_start, other_end) = roles.string, roles.span(1), roles.span(2)
    return text[:start] + first + text[end:other_start] + second + text[other_end:]


def edited_pairs(same: list[Pair], edit: Edit, count: int, random: Random) -> Iterator[Row]:
    """One side edited is no duplicate; both sides edited alike is one."""
    edited = ((*pair, new) for pair in random.sample(same, len(same)) if (new := edit(pair[1], random)))
    for first, second, changed in islice(edited, count):
        # A paraphrase that lacks the number may still agree with the changed text.
        other = first if edit(first, random) else second
        yield reworded(other, random), changed, 0
        if other != second and random.random() < 0.5:
            yield reworded(other, random), second, 1
        else:
            yield reworded(text := random.choice([second, changed]), random), text, 1


def lexicon_pairs(same: list[Pair], count: int, random: Random) -> Iterator[Row]:
    """A phrase that both sides have becomes one of the lexicon, and on one side a synonym or a contrast."""
    having = defaultdict[str, list[Pair]](list)
    for first, second in same:
        for phrase in phrases_in(first):
            if phrase in phrases_in(second):
                having[phrase].append((first, second))
    # Every way of saying something gets its turn, however rare it is in the sources.
    turns = [(line, ways, way) for line in LEXICON for ways in line for way in ways]
    for line, ways, way in random.choices(turns, k=count):
        near = ways if random.random() < 0.7 else random.choice(line)
        if not (found := [phrase for phrase in near if phrase in having]):
            continue
        old = random.choices(found, [len(having[phrase]) ** 0.5 for phrase in found])[0]
        first, second = random.choice(having[old]) if random.random() < 0.95 else (old, old)
        others = [each for each in line if way not in each]
        choices = [(ways, 1), (random.choice(others), 0)] if others else [(ways, 1)]
        for meaning, label in choices:
            if (new := random.choice(meaning)) not in ways or label:
                yield replaced(reworded(first, random, old), old, way), replaced(second, old, new), label


def recast_pairs(texts: list[str], count: int, random: Random) -> Iterator[Row]:
    """Sentences with two roles, against the same order and against the other. Half get other names."""
    names = [name for name, seen in Counter(NAME.findall("\n".join(texts))).items() if seen >= 10]
    sentences = [roles for text in texts if len(text) < 80 and (roles := find_roles(text))]
    kinds = Counter(roles.re for roles in sentences)
    for roles in random.choices(sentences, [kinds[roles.re] ** -0.7 for roles in sentences], k=count):
        chosen = random.sample(random.choice([names, roles.groups()]), 2)
        text, other = cast(roles, *chosen), cast(roles, *chosen[::-1])
        yield from [(reworded(text, random), other, 0), (reworded(text, random), text, 1)]


def substituted_pairs(texts: list[str], count: int, random: Random) -> Iterator[Row]:
    """A text or a few of its words, against itself and with its rarest word replaced by another text's."""
    sentences = [words for text in texts if len(words := WORD.findall(text)) > 3]
    seen = Counter(word for words in sentences for word in words)
    for words in random.choices(sentences, k=count):
        size = random.choice([1, 2, 3, len(words), len(words)])
        words = words[(start := random.randrange(len(words) - size + 1)) : start + size]
        old, new = (min(each, key=seen.__getitem__) for each in (words, random.choice(sentences)))
        if old.lower() != new.lower():
            text = " ".join(words)
            yield from [(restyled(text, random), text, 1), (text, text.replace(old, new), 0)]


def rule_pairs(same: list[Pair], texts: list[str], count: int, seed: int) -> list[Row]:
    """About `count` rows, from known paraphrases and from single texts."""
    random = Random(seed)
    same = same + [(text, text) for text in texts]
    rows = [
        *lexicon_pairs(same, int(0.3 * count), random),
        *edited_pairs(same, negated, int(0.07 * count), random),
        *edited_pairs(same, renumbered, int(0.05 * count), random),
        *recast_pairs(texts, int(0.05 * count), random),
        *substituted_pairs(texts, int(0.05 * count), random),
    ]
    return [row for row in rows if row[2] or row[0].lower() != row[1].lower()]
