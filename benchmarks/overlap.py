"""How much of the transfer sets' test text is in the starter's SNLI data: python overlap.py --data FOLDER"""

import re
from argparse import ArgumentParser

from sets import add_data_options, load_set, pairs_of


def spelled_alike(name: str, split: str) -> list[frozenset[str]]:
    """Each pair's sentences, less case and punctuation."""
    pairs = pairs_of(load_set(name, args.data, args.source)[split])
    return [frozenset(" ".join(re.findall(r"\w+", text.lower())) for text in pair) for pair in pairs]


parser = ArgumentParser(description=__doc__)
add_data_options(parser)
args = parser.parse_args()
seen_pairs = set(spelled_alike("snli", "train"))
seen = frozenset().union(*seen_pairs)
for name in ("sick", "mrpc", "stsb"):
    pairs = spelled_alike(name, "test")
    sentences = frozenset().union(*pairs)
    print(
        f"{name}: {len(sentences & seen)} of {len(sentences)} sentences, "
        f"in {sum(bool(pair & seen) for pair in pairs)} of {len(pairs)} pairs; "
        f"{sum(pair in seen_pairs for pair in pairs)} whole pairs"
    )
