"""What a column's name suggests about its role. `clues` has what its values show."""

import re

from fermpilot.tables.columns import name_key

PIPETTE_PREFIX = "pipette "


def _word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-zà-ÿ])({words})(?![a-zà-ÿ])")


def _label(words: str) -> re.Pattern[str]:
    return re.compile(rf"({words})(id|no|nr|number|name|#|号)?")


_EITHER = "day|tag|jour|d[ií]a|giorno|week|woche|shaker|incubator|charge"
_BLOCK_OR_SETTING = _label(_EITHER)
_BLOCK = _label(
    rf"{_EITHER}|(micro|assay|run)?(plate|day)|tray|rack|batch|operator|technician|analyst|initials|who"
    "|block|platte|bearbeiter|plaque|bloc|op[eé]rateur|placa|bloque|bloco|operador|piastra|板|批次|区组"
)
_BOOKKEEPING = _label(
    "(bio|biological|tech|technical)?(rep|replicate|repeat)|replikat|wiederholung|wdh|r[eé]plica|r[eé]p[eé]tition"
    "|repetici[oó]n|repetição|重复|well|position|row|col|column|pattern|centerpt|(pt|point|space|run|design)type"
    "|bemerkung(en)?|kommentar|notiz|remarques?|commentaires?|observa(tions?|ciones|ções)|notas?|备注|status"
)
_DUMMY = re.compile(r"(?i)dummy|unassigned|scheinfaktor|fictici|fictif|虚拟|空列")
_STATISTIC = re.compile(
    r"(?i)(^|[\s_.])(sd|std|stdev|se|sem|cv|rsd|err|error|resid?|residual|y?pred|predicted|prediction|fits?|fitted"
    r"|vorhersage|vorhergesagt|predicho|predito|pr[eé]dite?)($|[\s_.\d])|预测"
)
_GOAL = _word(
    "tit(er|re)|yield|productivity|production|activity|conversion|response|result|observed|actual"
    "|ausbeute|aktivität|ergebnis|rendement|activité|rendimi?ento|t[ií]tulo|actividad|atividade|resa|产量|效价|酶活"
)
_MEASURE = _word(
    r"biomass[ae]?|dcw|cdw|od|cfu|growth|viability|purity|viscosity|final|residual|mean|average|cost|y(?=\d*$)|生物量"
)
_SETTING = re.compile(r"(?i)@|initial|start|inocul|induc|seed|set.?point|temp|time|water.activity|medium|volume|factor")
_INGREDIENT = re.compile(
    r"(?i:(ose|ate|ide|one|ine|ol|oil|salt|urea|yeast|starch)\b|extra[ck]t|conc|dose|level|^ph$|^[a-z]\d*$)"
    r"|^([A-Z][a-z]?\d*|[()])+$"
)
_DERIVED = re.compile(r"(?i)ratio|total|sum(me)?$|verhältnis|rapport|relaci[oó]n|\w\s*[/:+×*]\s*\w|^c_?n$")
_KIND = _word("strain|host|plasmid|vector|clone|construct|type|supplier|lot|stamm|souche|cepa")
_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|timestamp|日期)$")
_PERCENT = re.compile(r"(?i)(%|[\s_.](pct|percent))$")


def is_block(name: str) -> bool:
    return bool(_BLOCK.fullmatch(name_key(name)))


def is_block_or_setting(name: str) -> bool:
    return bool(_BLOCK_OR_SETTING.fullmatch(name_key(name)))


def is_date(name: str) -> bool:
    return bool(_DATE.search(name))


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name_key(name)))


def is_dummy(name: str) -> bool:
    return bool(_DUMMY.search(name))


def is_statistic(name: str) -> bool:
    """A spread, or some model's output. Se alone is selenium."""
    return bool(_STATISTIC.search(name)) and not re.match(r"Se(?![a-zA-Z])|(?i:residual[\s_.]+\w)", name)


def is_goal(name: str) -> bool:
    """Named like what a study sets out to improve."""
    return bool(_GOAL.search(name)) and not _SETTING.search(name)


def is_result(name: str) -> bool:
    return is_goal(name) or (bool(_MEASURE.search(name)) and not _SETTING.search(name))


def is_setting(name: str) -> bool:
    """Named like a condition, an ingredient, a chemical formula or a coded factor."""
    return bool(_SETTING.search(name) or _INGREDIENT.search(name))


def is_derived(name: str) -> bool:
    return bool(_DERIVED.search(name))


def is_letter(name: str) -> bool:
    """A name such as y or Y2, which says little by itself."""
    return bool(re.fullmatch(r"(?i)[a-z]\d*", name))


def is_kind(name: str) -> bool:
    return bool(_KIND.search(name))


def ends_in_percent(name: str) -> bool:
    """The unit, written into the name."""
    return bool(_PERCENT.search(name))
