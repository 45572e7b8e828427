"""Import every instrument export in a folder, and check Bacillus F3 against its published batch.

python -m benchmarks.imports DATA, where DATA holds exports/ and runs/bacillus.csv.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.tables.importing.join import import_batches
from fermpilot.tables.importing.starter.draft import starter_map

F3_MAP = """
day_first = true
[[batch]]
name = "F3"
inoculated = 2021-12-07 16:06:00
[[batch.file]]
path = '{folder}/online.csv'
time = "PDatTime"
signals.feed = {{ column = "SUBS_A2 Value", scale = 3.2514, unit = "mL/h" }}
[[batch.file]]
path = '{folder}/offline.csv'
time = "ts"
signals.biomass = {{ column = "CDW_calc", unit = "g/L" }}
[[batch.file]]
path = '{folder}/CO2.dat'
time = "Date"
signals.co2_pct = "Concentration"
"""


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plan = Path(scratch) / "import.toml"
        for path in sorted(file for file in (data / "exports").rglob("*") if file.is_file()):
            start = time.process_time()
            plan.write_text(starter_map([path], plan.parent).text, encoding="utf-8")
            batches = import_batches(plan).batches
            print(
                f"{path.name}: {batches.batch.nunique()} batches, {batches.shape}, {time.process_time() - start:.2f} s"
            )
        plan.write_text(F3_MAP.format(folder=(data / "exports" / "bacillus_F3").resolve()), encoding="utf-8")
        imported = import_batches(plan)
    published = pd.read_csv(data / "runs" / "bacillus.csv").query("batch == 'F3'")
    for signal in ("feed", "biomass", "co2_pct"):
        ours, theirs = (table[["time_h", signal]].dropna().to_numpy() for table in (imported.batches, published))
        print(f"F3 {signal}: {len(ours)} values, largest gap in time and value {np.abs(ours - theirs).max(axis=0)}")
    print(*imported.notes, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
