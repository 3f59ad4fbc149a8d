"""Changes that leave a text's meaning alone: manners, spellings, punctuation and slips of the hand."""

import re
from random import Random

NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
EQUALS = [
    *((word, str(number)) for number, word in enumerate(NUMBERS, 2)),
    *((f"{verb} not", f"{verb}n't") for verb in ("is", "are", "was", "do", "does", "did", "has", "have")),
    *((f"{word} is", f"{word}'s") for word in ("it", "what", "where", "that", "there", "who", "how")),
    ("I am", "I'm"),
    ("I have", "I've"),
    ("I will", "I'll"),
    ("I would", "I'd"),
    ("you are", "you're"),
    ("will not", "won't"),
    ("cannot", "can't"),
    ("a", "the"),
    ("my", "the"),
]
FORMS = [
    (re.compile(rf"\b{old}\b(?!')", re.IGNORECASE), new) for pair in EQUALS for old, new in (pair, pair[::-1])
] + [(re.compile(r"\b(the|a|an|my) "), ""), (re.compile(r"\b(is|are|was) "), r"\1 really ")]
CHAT = dict(
    re.findall(
        r"(\w+)/(\w+)",
        "you/u, your/ur, are/r, please/pls, thanks/thx, to/2, for/4, tomorrow/tmrw, because/cuz, about/abt, "
        "people/ppl, what/wat, with/w, message/msg, account/acct, and/n, "
        "tonight/tonite, okay/ok, number/no, appointment/appt, minutes/mins, password/pw, though/tho, why/y",
    )
)
OPENINGS = [
    *("Hi,", "Hello,", "Hey", "Hi there,", "Hello team,", "Good morning,", "Good evening.", "Dear support,"),
    *("Excuse me,", "Sorry to bother you, but", "Sorry,", "Quick question:", "One more thing:", "Please,"),
    *("I was wondering,", "Just wondering,", "Just curious,", "Could you tell me", "Does anyone know"),
    *("Hey guys,", "Hi all,", "So,", "OK so", "Um,", "Well,", "Honestly,", "By the way,", "FYI,", "Help!"),
    *("Just to let you know,", "Just checking,", "I have a question.", "Hope you're well.", "Urgent:"),
    *("Apologies if this has been asked before, but", "I'm new here.", "Maybe a silly question, but"),
    *("When you get a chance,", "I'd like to know", "Unfortunately", "Heads up,", "If you don't mind,"),
]
CLOSINGS = [
    *("Thanks!", "Thank you.", "Thanks in advance.", "please", "Please help.", "Many thanks", "Cheers", ":)"),
    *("Any help is appreciated.", "Any ideas?", "Let me know.", "Thanks so much for your help!", "thx"),
    *("Kind regards", "Have a nice day.", "if possible", "when you have a moment", "Please advise.", "lol"),
    *("I'd really appreciate it.", "Sorry for the trouble.", "Can you help?", "Just curious.", "by the way"),
]
ENDINGS = ["", "", "", ".", "?", "!", "!!", "!!!", "??", "???", "?!", "...", " ?"]
KEY_ROWS = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
BESIDE = {
    key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2] for row in KEY_ROWS for at, key in enumerate(row)
}


def restyled(text: str, random: Random) -> str:
    for pattern, new in random.sample(FORMS, 12):
        if (changed := pattern.sub(new, text, count=1)) != text:
            return changed
    return text


def padded(text: str, random: Random) -> str:
    opening, closing = random.choice(OPENINGS), random.choice(CLOSINGS)
    return random.choice([f"{opening} {text}", f"{text} {closing}", f"{opening} {text} {closing}"])


def misspelt(text: str, random: Random) -> str:
    """With a letter dropped, doubled, swapped, replaced or added, or else two words run together."""
    if not (words := list(re.finditer(r"[A-Za-z]{3,}", text))):
        return text
    (word,) = random.choices(words, [len(word[0]) - 2 for word in words])
    if random.random() < 0.04:
        return text[: word.end()] + text[word.end() :].removeprefix(" ")
    at = random.randrange(word.start(), word.end() - 1)
    one, other = text[at : at + 2].lower()
    slip = random.choice(BESIDE[other] + random.choice("aeiou"))
    typed = [
        one,
        other,
        one + one + other,
        one + other + other,
        *2 * [other + one, one + slip],
        one + slip + other,
    ]
    return text[:at] + random.choice(typed) + text[at + 2 :]


def as_typed(text: str, random: Random) -> str:
    """In haste. Letter case needs no examples, since the tokenizer ignores it."""
    if random.random() < 0.4:
        text = re.sub(r"['’,]", "", text)
    if random.random() < 0.2:
        text = " ".join(CHAT.get(word, word) for word in text.lower().split())
    for _ in range(random.choice([0, 1, 1, 1, 2])):
        text = misspelt(text, random)
    return (text.rstrip(".?! ") or text) + random.choice(ENDINGS)
