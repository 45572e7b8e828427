"""What the name of a column or of an event says that it is. Each of these is a test of a name."""

import re
from collections.abc import Callable
from functools import lru_cache

Test = Callable[[str], bool]

VESSEL_WORD = r"(?i:(?:bio)?rea[ck]tor|vessel|ferment[eo]r|unit|flask|well|run|batch|tank)[ _#]?"

_NUMBERED = r" ?(id|no|nr|number|name|label|#)?$"


def like(expression: str) -> Test:
    """It is looked for in the name in lower case, with a space for each run of spaces, dots, dashes and underscores."""
    pattern = re.compile(expression)
    return lru_cache(maxsize=4096)(lambda name: bool(pattern.search(re.sub(r"[\s_.\-]+", " ", name).strip().lower())))


def word(expression: str) -> Test:
    """No letter may touch it, but a digit may: "od" is in OD600, and not in product."""
    return like(rf"(?<![a-z])({expression})(?![a-z])")


# Labels
reactor = like(rf"(rea[ck]tor|vessel|ferment[eo]r|batch|unit|tank|channel){_NUMBERED}")
# These also name what holds a sample, or a run of the analyser.
container = like(rf"(run|well|flask|culture|plate|experiment|position|tube){_NUMBERED}")
sample = like(rf"^(sample|probe|vial|tube){_NUMBERED}")
within_a_vessel = like(r"^rep(l| ?\d*$)|dilut|inject|operator|analyst|comment|note|remark|exclu")
counter = like(r"^(rep(licate)? ?(no|nr|#)?|no|nr|#|id|index|cycle|vial)$")
strain = like(r"^(strain|clone|stamm|cell ?line)$")
event = like(r"(events?|action|operation|activity|ereignis|what) ?(type|name)?$")
variable = like(
    r"^(parameter|variable|analyte|signal|tag|channel|measurement|compound|component|assay|test|filterset) ?(name)?$"
)
unit = like(r"^(units?|uom)$")

# Times
date = like(r"dat[eu]|time|zeit|ino[ck]|indu[ck]|start|harvest")
elapsed = like(r"time|duration|elapsed|zeit|^(t|t ?h|age|eft)$")
no_clock = like(r"phase|pump|retention|doubling")
since_inoculation = like(r"ino[ck]|^eft")
of_the_analyser = like(r"analy|inject|measur|acqui")
start = like(r"^(?!.*(feed|indu)).*start|^date|^time")
of_a_run = like(r"^(?!.*(since|after|post))(.*(ino[ck]|indu[ck]|seed|start|harvest|calib)|end\b)")

# What is done
inoculation = like(r"ino[ck]|animpf|seeded|seeding (date|time)")
induction = like(r"indu[ck]|iptg")
withdrawal = like(r"sampl|withdr|harvest|remov|drain|probe")
bolus = like(r"bolus|shot|pulse|add(ed|ition|\b)|spike|stock")

# Numbers
value = like(r"^(value|result|reading|signal|wert)$")
feed = like(r"feed|fed\b|bottle")
pump = like(r"feed|pump|subs")
total = like(r"total|cum|pumped|counter|balance|bottle|scale|weight|waage")
amount = like(r"amount|vol|value|quantity|menge|dose|mass")
calibration = like(r"calib|pump.*(factor|cal\b)")
starting_volume = like(r"(start|initial|working).*vol|vol.*(start|initial)|^v ?0$|^volume$")
blank = like(r"(?<![a-z])(blank|blk|leerwert)")
dilution = like(r"dilut(?!.*rate)|verdünn|^dil\b|^df$")
optical = word(r"od|abs|absorbance|a\d{3}")
corrected = like(r"corr|korr|final|calc|actual|true")
probe = word("ph|po2|do")


def vessel(name: str) -> bool:
    return reactor(name) or container(name)
