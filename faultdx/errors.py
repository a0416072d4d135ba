"""The error that users can fix, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in the input. The message names the cause and the fix; the CLI exits with 2."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggest(wrong: object, options: Iterable[object]) -> str:
    """The sentences that follow an unknown name: the nearest one, then the choices."""
    names = [str(option) for option in options]
    nearest = get_close_matches(str(wrong), names, n=1)
    guess = f"Did you mean {nearest[0]}? " if nearest else ""
    return f"{guess}Choose from: {listing(names, most=30)}."
