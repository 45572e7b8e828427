"""Assays that show substrate left unused."""

UNUSED_SHARE = 0.1  # of the highest substrate ever assayed
RISE_SHARE = 0.025
RISE_HOLDS_H = 24.0  # an assay that shows a rise counts this long, unless a newer one comes
LINGER_HOLDS_H = 4.0  # shorter, because growing cells may soon finish what they have been slow to use
NIGHT_H = 12.0


class SubstrateAssays:
    """Judges assays of the substrate, in any unit. `highest` is the most that past batches showed."""

    def __init__(self, limit: float | None, highest: float) -> None:
        self._limit, self._highest = limit, highest
        self.values: dict[float, float] = {}

    @property
    def highest(self) -> float:
        return max([self._highest, *self.values.values()])

    def warning(self, now_h: float) -> str | None:
        assays = sorted(assay for assay in self.values.items() if assay[0] <= now_h)
        if not assays or now_h - assays[-1][0] > RISE_HOLDS_H:
            return None
        *earlier, (time_h, latest) = assays
        found = f"The substrate was {latest:.3g} at {time_h:.4g} h"
        if self._limit is not None:
            return f"{found}, above its limit of {self._limit:g}." if latest > self._limit else None
        scale = max(self._highest, *(value for _, value in assays))
        if latest <= UNUSED_SHARE * scale:
            return None
        if earlier:
            (previous_h, previous), lowest = earlier[-1], min(value for _, value in earlier)
            if latest > lowest + RISE_SHARE * scale:
                return f"{found}, up from {lowest:.3g}: it is piling up."
            if (previous - latest) / (time_h - previous_h) * NIGHT_H > latest:
                return None
        return f"{found}: the cells have not used what they have." if now_h - time_h <= LINGER_HOLDS_H else None
