"""A search whose right answers are known: texts in groups, or queries and their matches."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice

import numpy as np

from ..errors import InputError, listed
from ..tables.records import Fields
from .collection import spelled_as
from .pairs import Pairs
from .texts import Texts, distinct

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Matches:
    """
    Attributes:
        answers: For each query, the groups that are right, or without groups the texts. Empty for no match.
        collection: The texts to search.
        groups: One for each text of the collection.
        searches_itself: Whether the queries are texts of the collection, so that none may find itself.
    """

    answers: dict[str, list[str]]
    collection: list[str]
    groups: list[str] | None = None
    searches_itself: bool = False
    fields: Fields | None = None
    origin: str = "the data"

    @classmethod
    def of(cls, split: Pairs | Texts) -> Matches:
        return cls.of_pairs(split) if isinstance(split, Pairs) else cls.of_groups(split)

    @classmethod
    def of_groups(cls, split: Texts) -> Matches:
        """A text without a group is a query with no match."""
        assert split.groups is not None
        rows = [(text.strip(), group) for text, group in zip(split.texts, split.groups, strict=True) if text]
        if empty := len(split.texts) - len(rows):
            logger.warning("Left out %d of %d rows that have an empty text.", empty, len(split.texts))
        grouped = [row for row in dict.fromkeys(rows) if row[1]]
        groups_of = by_first(grouped)
        answers = {text: groups_of.get(text, []) for text, _ in rows}
        texts, groups = ([row[at] for row in grouped] for at in (0, 1))
        return cls(answers, texts, groups, True, split.fields, split.origin)

    @classmethod
    def of_pairs(cls, pairs: Pairs) -> Matches:
        """Every second text is in the collection. A query without a match here may have one elsewhere."""
        if pairs.task is None:
            raise InputError(f"Expected matches, but found {pairs.origin}; add `task='matches'`.")
        if len(pairs.task.names) > 2:
            raise InputError(
                f"Matches need labels of yes and no, or grades, but they are {listed(pairs.task.names)}; "
                "leave out `task=`, or name only the two texts with `columns=`."
            )
        pairs = pairs.without_empty_texts()
        rows = [(text.strip(), text_pair.strip()) for text, text_pair in pairs]
        assert pairs.labels is not None
        matching = (pairs.labels > 0) | pairs.all_say_yes()  # the second of two classes, or a grade above 0
        answers = by_first(compress(rows, matching))
        matches = cls(answers, [], fields=pairs.fields, origin=pairs.origin)
        return matches.adding(pairs.text_pairs + pairs.collection())

    @cached_property
    def queries(self) -> list[str]:
        return list(self.answers)

    @cached_property
    def texts(self) -> list[str]:
        """The collection's distinct texts, numbered as an index numbers them."""
        return list(self.numbers)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {text: number for number, text in enumerate(dict.fromkeys(self.collection))}

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The texts that stand for each answer."""
        return by_first(zip(self.groups or self.collection, self.collection, strict=True))

    @cached_property
    def numbered_members(self) -> dict[str, np.ndarray]:
        """Sorted, so that a large group costs a query no more than a small one."""
        return {answer: np.sort([*map(self.numbers.get, texts)]) for answer, texts in self.members.items()}

    @cached_property
    def answerable(self) -> int:
        """The number of queries that have a match in the collection."""
        return sum(bool(self.right_texts(query, most=1)) for query in self.queries)

    def right_texts(self, query: str, most: int | None = None) -> list[int]:
        """The numbers of the texts that answer `query`."""
        texts = (text for answer in self.answers[query] for text in self.members.get(answer, ()))
        others = (text for text in texts if not (self.searches_itself and text == query))
        return [self.numbers[text] for text in islice(others, most)]

    def are_right(self, query: str, texts: np.ndarray) -> np.ndarray:
        """Which of these numbers `right_texts` has."""
        found = np.zeros(len(texts), dtype=bool)
        for answer in self.members.keys() & self.answers[query]:
            members = self.numbered_members[answer]
            found |= members.take(members.searchsorted(texts), mode="clip") == texts
        return found & (texts != self.numbers.get(query)) if self.searches_itself else found

    def own_text(self, query: str) -> list[int]:
        """The number of `query` itself, if it is in the collection only because it is a query."""
        is_own = self.searches_itself or (self.groups is None and query not in self.answers[query])
        return [self.numbers[query]] if is_own and query in self.numbers else []

    def asking(self, queries: Iterable[str]) -> Matches:
        return replace(self, answers={query: self.answers[query] for query in queries})

    def adding(self, texts: list[str]) -> Matches:
        """With a larger collection, which has no groups."""
        return replace(self, collection=distinct(self.collection + texts))

    def without(self, texts: set[str]) -> Matches:
        """With a smaller collection."""
        rows = [row for row, text in enumerate(self.collection) if text not in texts]
        groups = self.groups and [self.groups[row] for row in rows]
        return replace(self, collection=[self.collection[row] for row in rows], groups=groups)

    def against(self, other: Matches) -> Matches:
        """The same queries, put to the collection of `other`."""
        own = list({group for groups in self.answers.values() for group in groups})
        theirs = dict(zip(own, spelled_as(own, other.groups or []), strict=True))
        answers = {query: [theirs[group] for group in groups] for query, groups in self.answers.items()}
        return replace(other, answers=answers, searches_itself=False, fields=self.fields, origin=self.origin)


def by_first(rows: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """For each first value, its distinct second ones."""
    found: dict[str, list[str]] = {}
    for first, second in dict.fromkeys(rows):
        found.setdefault(first, []).append(second)
    return found
