"""Fuzz the table reader with atheris: any bytes give a table or an InputError, and a table survives a round trip.

python -m benchmarks.fuzz_tables SECONDS
"""

import shutil
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["fermpilot"]):
    from fermpilot.data import ITURIN
    from fermpilot.errors import InputError
    from fermpilot.tables.reading.reader import read_table
    from fermpilot.tables.writer import write_table

SEEDS = (
    'Title\nrun,host,T [°C],y,note\n,,,(g/L),\n1,a,"1,234.5",<LOD,"two\nlines"\n2,b,5e-3,1 +/- 2,\nMean,,3\n',
    "batch\ttime_h\tfeed\n1\t0,5\t12 %\n1\t1.000,25\tn/a\n# remark here\n",
)


def main(seconds: int) -> None:
    scratch = Path(tempfile.mkdtemp())
    corpus = shutil.copytree(ITURIN, scratch / "corpus")
    for number, seed in enumerate(SEEDS):
        (corpus / f"{number}.csv").write_text(seed, encoding="utf-8")
    write_table(read_table(ITURIN / "design_runs.csv").head(3), corpus / "book.xlsx")

    def check(data: bytes) -> None:
        (scratch / "input").write_bytes(data)
        try:
            table = read_table(scratch / "input")
        except InputError:
            return
        numbers = table.select_dtypes("float")
        assert not np.isinf(numbers.to_numpy()).any()
        if len(table) and numbers.shape[1] > 1 and numbers.notna().all(axis=None):
            named = numbers.set_axis([f"x{column}" for column in range(numbers.shape[1])], axis=1)
            np.testing.assert_allclose(read_table(write_table(named, scratch / "again.csv")), named, rtol=1e-14)

    atheris.Setup([sys.argv[0], str(corpus), f"-max_total_time={seconds}", "-timeout=10", "-max_len=6000"], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(int(sys.argv[1]))
