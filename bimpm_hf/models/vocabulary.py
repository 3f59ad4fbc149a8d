"""The layout of ids that the tokenizer writes and the word layer reads.

A known word is one id. Any other word is `WORD_START` followed by its UTF-8 bytes.
"""

PAD, SEP, WORD_START, FIRST_BYTE = range(4)
FIRST_WORD = FIRST_BYTE + 256

MARKER = "▁"
RESERVED_TOKENS = ["[PAD]", "[SEP]", MARKER, *(f"<0x{byte:02X}>" for byte in range(256))]
