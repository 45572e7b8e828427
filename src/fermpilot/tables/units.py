"""Telling a unit from a name, and what a unit means."""

import math
import re
import unicodedata
from typing import NamedTuple

_SYMBOL = (
    r"(?:[kmµμunpdc]?(?:g|[lL]|M|mol|m|S|V|W|Pa|bar|U|IU|s)|h|hrs?|hours?|min|sec|d|days?|rpm|vvm|lpm|pp[mb]|"
    r"AU|OD|CFU|cfu|cells|[°º]\s?[CF]|℃|deg\s?C|%(?:\s?(?:sat|[wv]/[wv]))?|[wv]/[wv]|Vol\.?\s?%)(?:\^?[-⁻]?[123¹²³])?"
)
_UNIT = re.compile(rf"(?:{_SYMBOL}|1(?=/))(?:\s?[/·*\s]\s?(?:100\s?)?{_SYMBOL}){{0,3}}")
_BRACKETED = re.compile(r"(?P<name>.*?\S)(?P<gap>\s?)(?:\((?P<round>(?:[^()]|\([^()]*\))*)\)|\[(?P<square>[^][]*)\])")
_AFTER_MARK = re.compile(r"(?P<name>.*\S)(?:,\s?|\s/\s|\sin\s)(?P<unit>[^,]+)")
_LONGEST_HEADER = 200

_REWRITTEN = {
    r"(?i)(?:°|\bdeg(?:rees?)?\.?)\s?([CF])(?:elsius)?\b|^(C)(?:elsius)?$": r"°\1\2",
    r"(?i)\bper\s?cent\b|\bpct\b": "%",
    r"(?i)\bper\b": "/",
    r"(?i)\b([sn]?l)pm\b": r"\1/min",
    r"\b([mμunp]?)M\b": r"\1mol/L",
    r"(?i)\bOD[ _]": "OD",
    r"[x×]\s?(?=10\^)": " ",
}
_TERM = re.compile(
    r"/|(?P<number>10\^-?\d+|\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?)"
    r"|(?P<symbol>[^\s\d/·⋅*.,^()\[\]-]+(?:\d{2,})?)(?:\^?\(?(?P<power>-?[1-3])(?!\d))?"
)
_PREFIXES = {"": 1.0, "k": 1e3, "d": 0.1, "c": 0.01, "m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIXES |= {"kilo": 1e3, "milli": 1e-3, "micro": 1e-6, "mc": 1e-6}
_BASES = {"mol": "mol", "u": "U", "iu": "IU", "bar": "bar", "pa": "Pa"}
_BASES |= dict.fromkeys(("l", "litre", "litres", "liter", "liters"), "L") | dict.fromkeys(("g", "gram", "grams"), "g")
_WORDS = {
    word: ("h", hours)
    for hours, words in {
        1 / 3600: ("s", "sec", "secs", "second", "seconds"),
        1 / 60: ("min", "mins", "minute", "minutes"),
        1.0: ("h", "hr", "hrs", "hour", "hours"),
        24.0: ("d", "day", "days"),
    }.items()
    for word in words
}


def is_unit(text: str) -> bool:
    return text in ("-", "–") or bool(_UNIT.fullmatch(text))


def unit_in_cell(text: str) -> str | None:
    """The unit, if `text` is a cell of a row of units: "g/L", "(g/L)" or "[anything]"."""
    if text[:1] + text[-1:] in ("()", "[]"):
        return text[1:-1].strip()
    return text if is_unit(text) else None


def split_unit(header: str) -> tuple[str, str]:
    """("Asn", "mg/L") from "Asn (mg/L)", "Asn [mg/L]" or "Asn, mg/L". "Fe(III)" stays whole."""
    header = " ".join(header.replace("（", "(").replace("）", ")").split())
    if len(header) > _LONGEST_HEADER:
        return header, ""
    if match := _BRACKETED.fullmatch(header):
        unit = (match["round"] or match["square"] or "").strip()
        if unit.casefold() in ("sd", "n"):
            return f"{split_unit(match['name'])[0]}_{unit.casefold()}", ""
        if match["gap"] or match["square"] or is_unit(unit):
            return match["name"], unit if unit.strip("-–") else ""
    elif (match := _AFTER_MARK.fullmatch(header)) and is_unit(match["unit"]):
        return match["name"], match["unit"] if match["unit"].strip("-–") else ""
    return header, ""


def join_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def same_unit(one: str | None, other: str | None) -> bool:
    """Whether a number means the same in both, as in g/L, g L-1 and mg/mL. A unit not stated agrees with any."""
    if not one or not other or one.replace(" ", "") == other.replace(" ", ""):
        return True
    return math.isclose(conversion(one, other) or 0, 1)


def conversion(unit: str | None, into: str | None) -> float | None:
    """What to multiply by: 60 from mL/min into mL/h. None if they measure different things, or one is not stated."""
    given, wanted = _terms(unit), _terms(into)
    if not given or not wanted or _dimension(given) != _dimension(wanted):
        return None
    return _size(given) / _size(wanted)


def hours_in(unit: str | None) -> float | None:
    """24 for "d", and None for anything but a time."""
    return conversion(unit, "h")


def is_rate(unit: str | None) -> bool:
    """Whether it is per time, as mL/h, g L-1 d-1 and 1/h are."""
    return ("h", -1) in _dimension(_terms(unit))


def is_amount(unit: str | None) -> bool:
    """Whether it is a volume, a mass or a number of moles."""
    return any(conversion(unit, base) for base in ("L", "g", "mol"))


def is_percent(unit: str | None) -> bool:
    return "%" in (unit or "") and not is_rate(unit)


def amount_of(rate: str | None) -> str | None:
    """What a rate counts: "mL" for mL/min, and "g/L" for g L-1 h-1. None for anything else, and for 1/h."""
    if not is_rate(rate):
        return None
    terms = _terms(rate)
    # In mL/24 h, the number belongs to the time.
    timed = {place for place, term in enumerate(terms) if term.base == "h"}
    timed |= {place - 1 for place in timed if place and not terms[place - 1].base and terms[place - 1].power < 0}
    counted = [term for place, term in enumerate(terms) if place not in timed and term.text != "1"]
    above = " ".join(term.text for term in counted if term.power > 0)
    return "/".join([above, *(term.text for term in counted if term.power < 0)]) if above else None


class _Term(NamedTuple):
    """`text` is `size` times `base`, and a `power` of -1 puts it under the line. A plain number has no base."""

    text: str
    base: str
    size: float
    power: int


def _terms(unit: str | None) -> list[_Term]:
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", (unit or "").replace("º", "°"))
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    for spelling, plain in _REWRITTEN.items():
        text = re.sub(spelling, plain, text)
    terms, side = [], 1
    for match in _TERM.finditer(text):
        if match[0] == "/":
            side = -1
        elif match["number"]:
            size = float(match["number"].replace(",", ".").replace("10^", "1e"))
            terms.append(_Term(match[0], "" if 0 < size < math.inf else match[0], size, side))
        else:
            power = int(match["power"] or 1)
            terms += [_Term(match["symbol"], *_meaning(match["symbol"]), -1 if power < 0 else side)] * abs(power)
    return terms


def _meaning(symbol: str) -> tuple[str, float]:
    """Letter case counts only where it tells milli from mega, or molar from metre."""
    word = symbol.casefold()
    if word in _WORDS:
        return _WORDS[word]
    for prefix, size in _PREFIXES.items():
        if word.startswith(prefix) and (base := _BASES.get(word.removeprefix(prefix))):
            # ML and MMOL are what a logger that writes capitals makes of mL and mmol.
            is_mega = prefix == "m" and symbol[0] == "M" and base in ("U", "IU", "Pa")
            return base, 1e6 if is_mega else size
    return symbol[0] + word[1:] if word[0] == "m" else word, 1.0


def _dimension(terms: list[_Term]) -> list[tuple[str, int]]:
    """Nothing cancels, since g/g is not mol/mol."""
    return sorted((term.base, term.power) for term in terms if term.base)


def _size(terms: list[_Term]) -> float:
    return math.prod(term.size**term.power for term in terms if 0 < term.size < math.inf)
