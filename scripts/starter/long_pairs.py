"""Long statements, which the sources seldom pair. Without these, any one difference in them is fatal."""

from random import Random

import pandas
from pandas import DataFrame

STATEMENTS = "snli|coco|fever|wikipedia|paws|tatoeba|wordnet"  # how those sources' names begin
TRIMMED, JOINED = 20_000, 12_000


def trimmed(text: str, random: Random) -> tuple[str, str, float]:
    """Against itself less up to half of its words. The more is cut, the lower the logit."""
    words = text.split()
    count = random.randint(1, len(words) // 2)
    at = random.choice([0, len(words) - count, random.randint(0, len(words) - count)])
    return text, " ".join(words[:at] + words[at + count :]), 3.5 - 8 * count / len(words)


def joined(one: DataFrame, other: DataFrame) -> DataFrame:
    """Two pairs as one, with their mean logit. In a third, the clauses change places."""

    def both(first: pandas.Series, second: pandas.Series) -> pandas.Series:
        return first.str.rstrip(".") + ", " + second

    in_order = both(one.text_pair, other.text_pair)
    text_pair = in_order.where(one.index % 3 > 0, both(other.text_pair, one.text_pair))
    score = (one.score + other.score) / 2
    return DataFrame({"text": both(one.text, other.text), "text_pair": text_pair, "score": score})


def long_pairs(scored: DataFrame, share: float) -> DataFrame:
    statements, random = scored[scored.source.str.match(STATEMENTS)], Random(0)
    long = [text for text in statements.text.unique() if text.count(" ") >= 7]
    cut = [trimmed(text, random) for text in random.choices(long, k=int(share * TRIMMED))]

    alike, count = statements[statements.score > 0], int(share * JOINED)
    one = alike.sample(count, random_state=0)
    other = pandas.concat([alike.sample(count, random_state=1), statements.sample(count, random_state=2)])
    two = joined(one.reset_index(), other.sample(count, random_state=0).reset_index())
    return pandas.concat([DataFrame(cut, columns=two.columns), two])
