"""What a word is, and the layout of ids that the tokenizer writes and the word layer reads.

A known word is one id. Any other word is `WORD_START` followed by its UTF-8 bytes.
"""

from collections.abc import Iterable

# Patterns for `tokenizers.Regex`. Scripts written without spaces are read a character at a time.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[\p{{L}}\p{{M}}\p{{N}}_&&[^{UNSPACED}]]+|\S\p{{M}}*"
# A code such as ps-lx350h: parts joined by - or /, each with a digit or up to 3 letters. One has a digit.
PART = r"(?:[a-z]*+[0-9][a-z0-9]*+|[a-z]{1,3})(?![a-z0-9\p{Latin}])"
CODE = rf"(?=(?:[a-z]{{1,3}}[-/]){{0,5}}[a-z]*+[0-9]){PART}(?:[-/]{PART})+"
INVISIBLE = r"[\x{00}-\x{08}\x{AD}\x{200B}\x{200E}\x{200F}\x{2060}\x{FEFF}]"

PAD, SEP, WORD_START, FIRST_BYTE = range(4)
FIRST_WORD = FIRST_BYTE + 256

MARKER = "▁"
RESERVED_TOKENS = ["[PAD]", "[SEP]", MARKER, *(f"<0x{byte:02X}>" for byte in range(256))]


def tokens_for(words: Iterable[str]) -> list[str]:
    """The token of each id, in a vocabulary of these words."""
    return [*RESERVED_TOKENS, *(MARKER + word for word in words)]
