"""What the product has to tell its user, in a form that programs can act on too."""

from typing import Literal, Self

Severity = Literal["info", "caution", "check"]

_LABELS: dict[Severity, str] = {"info": "", "caution": "Caution: ", "check": "CHECK: "}


class Note(str):
    """A sentence, with a `code` that stays when its wording changes.

    Its `severity` is "info" for what is good to know, "caution" for what limits the trust in a result, and "check"
    for what a person should look at before going on.
    """

    code: str
    severity: Severity

    def __new__(cls, code: str, text: str, severity: Severity = "info") -> Self:
        note = super().__new__(cls, text)
        note.code, note.severity = code, severity
        return note

    @property
    def label(self) -> str:
        """What stands before it when it is shown, so that its severity needs no colour."""
        return _LABELS[self.severity]

    def __getnewargs__(self) -> tuple[str, str, Severity]:  # type: ignore[override]
        return self.code, str(self), self.severity


def as_note(sentence: str) -> Note:
    """A sentence with no code, such as one that an older file stored, is good to know."""
    return sentence if isinstance(sentence, Note) else Note("", sentence)
