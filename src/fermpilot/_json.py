"""Results and figures as the plain values that JSON holds."""

import math
from collections.abc import Mapping
from typing import Any


def jsonable(value: Any, digits: int = 17, labelled: bool = True) -> Any:
    """Arrays become lists, and NaN None. If `labelled`, a Series becomes a dict and a DataFrame a list of them."""
    if labelled and hasattr(value, "to_dict"):
        value = value.to_dict("records") if hasattr(value, "columns") else value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): jsonable(item, digits, labelled) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [jsonable(item, digits, labelled) for item in value]
    return value if value is None or isinstance(value, int | str) else str(value)
