"""What a column's name says about it. The patterns are for names as `words_of` gives them."""

import re

_NUMBERED = r" ?(id|no|nr|num|number|name|code|tag|serial|sn|ref|index|idx)"
_WHOLES = "unit|machine|asset|device|equipment|rig|serial"
# Without a word such as "id", these may also name a part's temperature or state.
PARTS = "bearing|pump|motor|engine|turbine|gearbox|compressor|fan"
UNIT = re.compile(rf"({_WHOLES}|{PARTS})({_NUMBERED})?")
RECORDING = re.compile(rf"(recording|(source )?file|run|experiment)({_NUMBERED})?")
ID = re.compile(
    r"(.* )?(id|uid|udi|uuid|guid)|(id|unnamed) .*|index|idx|no|nr|"
    rf"(row|sample|record|observation|window|serial)({_NUMBERED})?"
)
TIME = re.compile(r"(date|time|date ?time|time ?stamp)( (s|sec|ms|utc))?")
MAYBE_TIME = re.compile(r"(.* )?(t|ts|time|timestamp|epoch|zeit|seconds|elapsed)( .*)?")


def words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
