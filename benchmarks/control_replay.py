"""Replay the real Bacillus runs F3 and F6, in which glucose piled up, and count the raises that would be advised.

The model never sees the replayed run, and the set point lies far above its biomass. Each run is replayed with and
without its glucose assays, and also as if the feed's effect were proven, so that the trim alone can't pass the test.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import fermpilot as fp
from fermpilot.control.advice import replay_table
from fermpilot.dynamics.batches.table import read_batches

PILING_UP_H = {"F3": (18.7, 47.5), "F6": (41.0, 64.5)}  # by the glucose assays


def moves(model, table, hours, proven):
    """What a controller says at each of `hours`, beside the feed that was really running."""
    [batch] = read_batches(table, model.columns)
    for hour in hours:
        controller = fp.Controller(model, {0: 40}, feed_limits=(0, 50), max_move=5, interval_h=1)
        controller.trims_only &= not proven
        replay_table(controller, batch, hour)
        yield controller.step(hour), float(batch.inputs[0].held(hour))


def own_moves(model, table, hours, proven):
    """The same from one controller that gets only the assays from the first of `hours` on, and assumes its moves."""
    [batch] = read_batches(table, model.columns)
    controller = fp.Controller(model, {0: 40}, feed_limits=(0, 50), max_move=5, interval_h=1)
    controller.trims_only &= not proven
    replay_table(controller, batch, hours[0])
    feed = float(batch.inputs[0].held(hours[0]))
    for hour in hours:
        for name, series in batch.readings.items():
            for time, value in zip(*series, strict=True):
                if max(hour - 1, hours[0]) < time <= hour:
                    controller.observe(time, **{name: value})
        move = controller.step(hour)
        yield move, feed
        feed = move.feed


def main(folder):
    runs = pd.read_csv(folder / "runs" / "bacillus.csv")
    for name, span in PILING_UP_H.items():
        for substrate in ("glucose_g_L", None):
            model = fp.identify(runs[runs.batch != name], substrate=substrate)
            for proven, way in product(sorted({model.feed_effect_proven, True}), (moves, own_moves)):
                said = list(way(model, runs[runs.batch == name], np.arange(*span), proven))
                raised = [f"{move.time_h:g}" for move, feed in said if move.feed > feed + 1e-9]
                alarms = sorted({alarm.code for move, _ in said for alarm in move.alarms})
                print(
                    f"{name}, {'with' if substrate else 'without'} glucose assays, "
                    f"{'free' if proven else 'trimming'}, {'real feed' if way is moves else 'own moves'}: "
                    f"{len(raised)} raises in {len(said)} moves {raised}, "
                    f"alarms {alarms}"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds runs/bacillus.csv")
    main(parser.parse_args().data)
