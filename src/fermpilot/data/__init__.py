"""The bundled example: Tables 1 and 3 of Peng et al. 2014. See iturin/README.md for the credit."""

from pathlib import Path

ITURIN = Path(__file__).parent / "iturin"
