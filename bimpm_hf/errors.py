"""The error that users see."""


class InputError(ValueError):
    """Bad input. The message is one line: what was expected, what came, and what to do."""
