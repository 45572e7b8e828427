"""Telling a unit from a name."""

import re

_SYMBOL = (
    r"(?:[kmµμunpdc]?(?:g|[lL]|M|mol|m|S|V|W|Pa|bar|U|IU|s)|h|hrs?|hours?|min|sec|d|days?|rpm|vvm|lpm|pp[mb]|"
    r"AU|OD|CFU|cfu|cells|[°º]\s?[CF]|℃|degC|%(?:\s?(?:sat|[wv]/[wv]))?|[wv]/[wv]|Vol\.?\s?%)(?:\^?[-⁻]?[123¹²³])?"
)
_UNIT = re.compile(rf"(?:{_SYMBOL}|1(?=/))(?:\s?[/·*\s]\s?(?:100\s?)?{_SYMBOL}){{0,3}}")
_BRACKETED = re.compile(r"(?P<name>.*?\S)(?P<gap>\s?)(?:\((?P<round>(?:[^()]|\([^()]*\))*)\)|\[(?P<square>[^][]*)\])")
_AFTER_MARK = re.compile(r"(?P<name>.*\S)(?:,\s?|\s/\s|\sin\s)(?P<unit>[^,]+)")
_LONGEST_HEADER = 200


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
            return match["name"], unit.strip("-–") and unit
    elif (match := _AFTER_MARK.fullmatch(header)) and is_unit(match["unit"]):
        return match["name"], match["unit"].strip("-–") and match["unit"]
    return header, ""


def join_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def same_unit(one: str | None, other: str | None) -> bool:
    """Whether two spellings mean one unit. A unit that is not stated agrees with any."""
    return not one or not other or _canonical(one) == _canonical(other)


def _canonical(unit: str) -> str:
    return re.sub("[µμ]", "u", "".join(unit.split())).replace("l", "L")
