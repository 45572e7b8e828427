"""CPU seconds to draft and to follow the map of more and more runs. Run python -m benchmarks.import_runs."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.tables.importing.join import import_batches
from fermpilot.tables.importing.starter.draft import starter_map


def log(run: int, minutes: int) -> pd.DataFrame:
    rng = np.random.default_rng(run)
    stamps = pd.date_range("2025-01-01", periods=minutes, freq="min") + pd.Timedelta(weeks=run)
    return pd.DataFrame({"Time": stamps, "Feed total (mL)": rng.random(minutes).cumsum(), "DO": rng.random(minutes)})


def folders(lab: Path, runs: int) -> None:
    """A day's log of each minute in each folder, a run sheet, and assays that go through a sample log."""
    logs = {f"R{run}": log(run, 1440) for run in range(runs)}
    for name, table in logs.items():
        (lab / name).mkdir()
        table.to_csv(lab / name / "log.csv", index=False, float_format="%.4f")
    starts = [table.Time[60] for table in logs.values()]
    pd.DataFrame({"Run": list(logs), "Inoculated": starts, "Strain": "WT"}).to_csv(lab / "runs.csv", index=False)
    samples = pd.concat(table[60::200].assign(Run=name) for name, table in logs.items())
    samples["Sample"] = [f"S{number}" for number in range(len(samples))]
    samples[["Run", "Sample", "Time"]].to_csv(lab / "samples.csv", index=False)
    samples[["Sample", "DO"]].rename(columns={"DO": "OD"}).to_csv(lab / "od.csv", index=False)


def one_column(lab: Path, runs: int) -> None:
    tables = (log(run, 300).assign(Reactor=f"R{run}") for run in range(runs))
    pd.concat(tables).to_csv(lab / "log.csv", index=False, float_format="%.4f")


def columns(lab: Path, runs: int) -> None:
    wells = {f"Well {run}": log(run, 300).DO for run in range(runs)}
    pd.DataFrame({"Time (min)": range(300)} | wells).to_csv(lab / "od.csv", index=False, float_format="%.4f")


def main() -> None:
    for write in (folders, one_column, columns):
        for runs in (10, 40, 160):
            with tempfile.TemporaryDirectory() as scratch:
                lab = Path(scratch)
                write(lab, runs)
                start = time.process_time()
                (lab / "import.toml").write_text(starter_map([lab], lab).text, encoding="utf-8")
                drafted = time.process_time()
                found = import_batches(lab / "import.toml").batches.batch.nunique()
                followed = time.process_time()
            print(f"{write.__name__}, {found} of {runs} runs: {drafted - start:.2f} s, {followed - drafted:.2f} s")


if __name__ == "__main__":
    main()
