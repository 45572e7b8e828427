"""What the balance has learned, as an engineer would ask for it."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.summary import TrainingSummary

UNUSED_SHARE = 0.1  # of the feed: from here on it counts as overflowing


def feed_response(balance: Balance, summary: TrainingSummary, time_h: float) -> pd.DataFrame:
    """A row for each member and feed: the rates of a usual batch that is held at this feed for a while from `time_h`.

    `unused` is the share of that feed which piles up or overflows into by-products.
    """
    edges = np.append(summary.times_h[summary.times_h < time_h], time_h)
    before = balance.steps(edges, summary.typical_inputs(edges[:-1]))
    inputs, span_h = summary.typical_inputs(time_h)[None], (summary.duration_h - summary.start_h) / 12
    times, held = balance.steps(np.array([time_h, time_h + span_h]), inputs)
    places = {name: balance.place(name) for name in ("growth_rate", "production_rate")}
    rows = []
    for member, (p, first) in enumerate(zip(balance.parameters, balance.start()[0], strict=True)):
        start = balance.simulate(member, first, *before)[0][-1]
        # What a unit of each state stands for in substrate.
        worth = np.eye(len(start))[balance.place("substrate")]
        for j in np.flatnonzero(p["from_overflow"])[:1]:
            worth[balance.place("byproducts", j)] = 1 / p["from_overflow"][j]
        for feed in np.linspace(0, 2 * summary.feed_range[1] or 1, 41)[1:]:
            held[:, 0] = feed
            end, volume = balance.simulate(member, start, times, held)[0][-1], balance.place("volume")
            unused = (end * end[volume] - start * start[volume]) @ worth / (p["supply"][0] * feed * span_h)
            rates = {name: end[place] for name, place in places.items() if place is not None}
            rows.append({"member": member, "feed": feed, "unused": min(max(unused, 0.0), 1.0), **rates})
    return pd.DataFrame(rows)


def overflow_feeds(response: pd.DataFrame) -> np.ndarray:
    """For each member, the feed from which it overflows, or inf if none of those tried does."""
    feeds = response["feed"].where(response["unused"] > UNUSED_SHARE, np.inf)
    return feeds.groupby(response["member"]).min().to_numpy()
