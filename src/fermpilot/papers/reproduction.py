"""What recomputing a paper gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fermpilot.report.page import Report


@dataclass(frozen=True)
class Value:
    name: str
    printed: float | None
    recomputed: float


@dataclass(frozen=True)
class Reproduction:
    """`notes` say why printed and recomputed values differ, where they do."""

    values: Sequence[Value]
    notes: Sequence[str]
    report: Report


def values_table(values: Sequence[Value]) -> pd.DataFrame:
    return pd.DataFrame(list(values)).astype({"printed": float, "recomputed": float})
