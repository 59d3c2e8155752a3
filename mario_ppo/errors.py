"""The failures that users see as one line, each naming its cause and a remedy."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user gave cannot be used. Exit code 2."""


class RunError(Exception):
    """Work that had started cannot go on. Exit code 1."""


class UserCodeError(RunError):
    """A user's own encoder, loss, reward or module failed. If it raised, a note on this error has its traceback."""


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {nearest[0]}?" if nearest else otherwise
