"""Take a recording's fields from its path, by a pattern such as `{label}_{rpm}.mat`."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from unicodedata import normalize

from faultdx.data.manifest import FIELDS, NUMERIC
from faultdx.errors import UserError, suggest

_NUMBER = r"\d+(?:\.\d+)?"
_SHAPES = {"letters": r"[^\W\d_]+", "digits": r"\d+"}


class Pattern:
    """`{field}` takes a part of the path, `*` skips one, and `/` steps into a folder.

    `{field:letters}` and `{field:digits}` take only those, and `{field:pattern}` takes a part
    and looks inside it too: `{unit:{label:letters}*}` gives the unit IR2 and the label IR.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = iter(re.findall(r"\{\w*:?|.", text.replace("\\", "/")))
        extension = re.search(r"\.[^\W\d]\w*$", text)
        self.suffix = extension[0].lower() if extension else ""
        ending = "" if extension else r"(?:\.[^\W\d]\w*)?"
        try:
            self._regex = re.compile(f"(?:^|/){self._translate(pieces)}{ending}$", re.IGNORECASE)
        except re.error:
            raise self._invalid("it names a field twice") from None
        if not self._regex.groupindex:
            raise self._invalid("it names no field")

    def match(self, path: PurePath) -> dict[str, str] | None:
        """The fields in the end of `path`, or None if it doesn't fit."""
        found = self._regex.search(normalize("NFC", path.as_posix()))
        return found and found.groupdict()

    def _translate(self, pieces: Iterator[str], inside: bool = False) -> str:
        regex = ""
        for piece in pieces:
            if piece == "}":
                if not inside:
                    raise self._invalid("its braces don't pair up")
                return regex
            if piece.startswith("{"):
                regex += self._field(piece.strip("{:").lower(), self._translate(pieces, True))
            else:
                regex += "[^/]*?" if piece == "*" else re.escape(piece)
        if inside:
            raise self._invalid("its braces don't pair up")
        return regex

    def _field(self, name: str, shape: str) -> str:
        regex = _SHAPES.get(shape) or shape or (_NUMBER if name in NUMERIC else "[^/]+?")
        if name in ("", "_"):
            return f"(?:{regex})"
        if name not in FIELDS:
            raise UserError(
                f"The pattern {self.text} has the unknown field {{{name}}}. "
                f"{suggest(name, FIELDS)} Write * to skip a part of the name."
            )
        return f"(?P<{name}>{regex})"

    def _invalid(self, reason: str) -> UserError:
        return UserError(
            f"The pattern {self.text} is not valid: {reason}. Write it as '{{label}}_{{rpm}}.mat'."
        )
