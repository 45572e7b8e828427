"""The kinds of value in a run file. They are strict, so that `true` is no number and "no" is no switch."""

from typing import Annotated

from pydantic import Field

Number = Annotated[float, Field(strict=True)]
Amount = Annotated[float, Field(strict=True, ge=0)]
Positive = Annotated[float, Field(strict=True, gt=0)]
Switch = Annotated[bool, Field(strict=True)]
Text = Annotated[str, Field(min_length=1)]
