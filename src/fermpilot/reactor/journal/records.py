"""The kinds of record in a journal. docs/formats/journal.md says what each field means."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel

Phase = Literal["batch", "schedule", "control", "fallback", "exit"]
KINDS: dict[str, type["Record"]] = {}


class Record(BaseModel):
    kind: ClassVar[str]
    time_h: float = 0.0
    clock: float = 0.0  # seconds since 1970, by this computer
    id: int = 0  # given once it is stored

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind, KINDS[kind] = kind, cls

    @property
    def data(self) -> dict[str, Any]:
        """As it is stored: the fields of its kind that were given."""
        return self.model_dump(exclude=set(Record.model_fields), exclude_unset=True)


class Start(Record, kind="start"):
    fermpilot: str = ""
    run: dict[str, Any] | None = None
    new_model: bool = False


class Poll(Record, kind="reading"):
    values: dict[str, Any] = {}
    problems: dict[str, str] = {}
    error: str = ""


class Assay(Record, kind="assay"):
    drawn_h: float
    biomass: float
    others: dict[str, float]
    source: Literal["tag", "user"]
    confirmed: bool
    od: float | None = None
    dilution: float = 1.0


class Retraction(Record, kind="retraction"):
    assay: int


class Decision(Record, kind="decision"):
    feed: float
    reason: str
    phase: Phase
    acting: bool
    cut: bool
    total: float
    alarms: dict[str, str]
    set_aside: list[float]
    estimate: dict[str, float] | None = None
    asked: dict[str, Any] | None = None
    advice: float | None = None
    limit: str | None = None
    forecast: dict[str, list[float]] | None = None


class Write(Record, kind="write"):
    tag: str
    value: int | float
    error: str
    feed: float | None = None
    shown: float | None = None


class Raised(Record, kind="alarm"):
    name: str
    message: str


class Cleared(Record, kind="cleared"):
    name: str


class Acknowledgement(Record, kind="acknowledgement"):
    name: str


class Notification(Record, kind="notification"):
    name: str
    error: str


class Stop(Record, kind="stop"):
    complete: bool
