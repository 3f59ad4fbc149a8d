"""What a split is for, by its name, and which one to take."""

from collections.abc import Iterable, Mapping

from ..errors import InputError, listed
from ..tables.column_names import words_of

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def role_of(split: str) -> str | None:
    """`dev_r1` and `validation_matched` are for validation."""
    return next((SPLITS[word] for word in reversed(words_of(split)) if word in SPLITS), None)


def chosen_splits[Split](splits: Mapping[str, Split], wanted: str | None) -> dict[str, Split]:
    """The splits under their usual names, `train` first; or only the one that is wanted."""
    named: dict[str, Split] = {}
    for name, split in splits.items():
        usual = SPLITS.get(name, name)
        named[name if usual in splits or usual in named else usual] = split
    if wanted is None:
        return {name: named[name] for name in (*SPLITS, *named) if name in named}
    name = wanted if wanted in named else SPLITS.get(wanted.lower(), wanted.lower())
    if name not in named:
        raise InputError(f"The data has no split {wanted!r}; give `split=` one of {listed(named)}, or none.")
    return {name: named[name]}


def scoring_order(splits: Iterable[str]) -> list[list[str]]:
    """The splits to score, in tiers, best first. Training splits count only if there are no others."""
    roles = {split: role_of(split) for split in splits}
    tiers = [[split for split in roles if roles[split] == role] for role in ("test", "validation", None)]
    return [tier for tier in tiers if tier] or [list(roles)]


def only_split(tier: list[str]) -> str:
    if len(tier) > 1:
        raise InputError(f"The data has the splits {listed(tier)}; choose one, as in `split={tier[0]!r}`.")
    return tier[0]
