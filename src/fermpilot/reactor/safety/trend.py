"""The course of the feed and the signals, thinned for the controller, the report and the export."""

from typing import Any

import numpy as np

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.safety.pump import Pump

_FEED_RESOLUTION = 0.005
_SAMPLES_PER_INTERVAL = 10


class Trend:
    def __init__(self, run: LiveRun, pump: Pump) -> None:
        self._run, self._pump = run, pump
        self.feeds: list[tuple[float, float]] = []  # the actual feed, from each hour on
        self.samples: list[tuple[float, dict[str, float]]] = []  # the signals
        self.assumed_until_h = 0.0  # the feed before this hour was not seen
        self.unseen: list[tuple[float, float]] = []  # gaps in the readings, during which the pump's rate changed

    def absorb(self, time_h: float, values: dict[str, Any]) -> None:
        """Pass a poll's usable values to the pump, and note what has changed."""
        settings, before_h, before = self._run.settings, self._pump.time_h, self._pump.feed
        since_h, feed = self._pump.absorb(time_h, values), self._pump.feed
        if time_h < 0:
            return
        if not self.feeds:
            self._assume_past(time_h if before_h is None else 0.0)
        if abs(feed - self.feeds[-1][1]) > _FEED_RESOLUTION * feed:
            self.feeds.append((max(since_h, 0), feed))
        changed = abs(feed - before) > settings.pump.tolerance * max(feed, before)
        if changed and before_h is not None and since_h - max(before_h, 0) > settings.control.interval_h / 2:
            self.unseen.append((max(before_h, 0), time_h))
        if not self.samples or time_h - self.samples[-1][0] >= settings.control.interval_h / _SAMPLES_PER_INTERVAL:
            signals = {name: values.get(f"signals.{name}") for name in settings.signals}
            self.samples.append((time_h, {name: value for name, value in signals.items() if value is not None}))

    def _assume_past(self, now_h: float) -> None:
        """A pump that already runs at the first poll is taken to have followed the fallback schedule."""
        start_h, fallback = self._run.settings.batch.feed_start_h, self._run.fallback
        self.feeds.append((0.0, 0.0))
        if now_h > start_h and self._pump.running:
            hours = np.arange(start_h, now_h, self._run.settings.control.interval_h)
            feeds = fallback(hours) if fallback else np.full(len(hours), self._pump.feed)
            self.feeds += zip(hours.tolist(), feeds.tolist(), strict=True)
            self._pump.add(float(feeds @ np.diff(hours, append=now_h)))
            self.assumed_until_h = now_h
