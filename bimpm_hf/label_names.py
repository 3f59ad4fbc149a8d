"""Labels as people type them, and matching them to a model's by name."""

import re
import unicodedata
from collections.abc import Sequence

from .errors import InputError, listed

UNLABELLED = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
YES = {"1", "yes", "y", "true", "t", "ja", "oui", "sí", "si", "да", "是", "wahr", "vrai", "verdadero"}
NO = {"0", "no", "n", "false", "f", "nein", "non", "нет", "否", "falsch", "faux", "falso"}
_POSITIVE = re.compile(
    r"(is)?(\+|pos(itive)?|dup(licated?s?)?|entail(s|ed|ment)?|relevant|related|same|similar|equivalent"
    r"|equal|paraphrases?|match(es|ed|ing)?|correct|right|good|answer|supports?|supported)"
)
_NEGATIVE = re.compile(
    r"-1?|neg(ative)?|diff(erent)?|distinct|unique|contradict(s|ion)|wrong|bad|other|none|refute[sd]"
)
_NEGATION = r"(is)?(not|non|no|un|in|ir|dis|mis|不|非)"
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)


def number_in(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def folded(text: str) -> str:
    """One spelling for `Yes` and `yes `."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").lower().split())


def tidy(text: str) -> str:
    """Folded, and with one spelling for `1`, `+1`, `1.0` and `1,0`."""
    text = folded(text)
    number = number_in(text)
    return text if number is None else repr(number + 0.0).removesuffix(".0")  # the sum unsigns -0


def identity(name: str) -> str:
    """Equal for names of one class: `yes`, `TRUE` and `1`, or `not_same` and `Not same`."""
    name = tidy(name)
    return "1" if name in YES else "0" if name in NO else re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)", "", name)


def polarity(name: str, other: str = "") -> int:
    """1 if a name says that the texts match, -1 if it says they don't or negates `other`, else 0."""
    name = identity(name)
    negated = re.fullmatch(f"{_NEGATION}({_POSITIVE.pattern}|{re.escape(identity(other))})", name)
    if name == "0" or negated or _NEGATIVE.fullmatch(name):
        return -1
    return int(name == "1" or bool(_POSITIVE.fullmatch(name)))


def is_usual_label(name: str) -> bool:
    return bool(polarity(name)) or identity(name) in ("neutral", "maybe", "unsure")


def match_labels(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The index among a model's `known` labels of each of `names`, however either is spelled."""
    for key in (str, folded, tidy, identity, _numbered):
        index_of = {key(name): index for index, name in enumerate(known)}
        keys = {key(name) for name in names}
        merges_classes = len(keys) < len(set(names)) or (key is not str and len(index_of) < len(known))
        if keys <= index_of.keys() and not merges_classes:
            return [index_of[key(name)] for name in names]
    if len(known) == 2 and len(names) <= 2 and (_answers_for(names, known) or _answers_for(known, names)):
        index_of_sign = {polarity(name): index for index, name in enumerate(known)}
        if index_of_sign.keys() == {1, -1} and len({*map(polarity, names)} - {0}) == len(names):
            return [index_of_sign[polarity(name)] for name in names]
    fix = "write the model's names in the data" + ", or say which is `positive=`" * (
        len(known) == len(names) == 2
    )
    if all(tidy(name).isdecimal() for name in names) and not any(tidy(name).isdecimal() for name in known):
        raise InputError(
            f"The labels {listed(names)} are numbers, and which of the model's classes "
            f"({listed(known)}) each stands for is ambiguous; {fix}."
        )
    unknown = [name for name in names if _numbered(name) not in index_of] or names
    raise InputError(f"The model knows the labels {listed(known)}, but not {listed(unknown)}; {fix}.")


def _numbered(name: str) -> str:
    return re.sub(r"^label(?=\d+$)", "", identity(name))


def _answers_for(answers: Sequence[str], names: Sequence[str]) -> bool:
    """Whether `answers` are a bare yes and no, which can stand for `names` such as same and different."""
    numbered = any(number_in(tidy(answer)) is not None for answer in answers)
    if numbered and any("entail" in name.lower() for name in names):
        return False  # entailment is 0 in GLUE and 1 elsewhere
    return all(_numbered(answer) in ("1", "0", "-1") for answer in answers)
