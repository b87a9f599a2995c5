"""What a column's name says about it. The patterns are for names as `words_of` gives them."""

import re
import unicodedata
from typing import Any

import pandas as pd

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
SETTING = re.compile(r"\b(rpm|speed|load|torque|hz|freq|frequency|hp|feed|drehzahl)\b")
COUNTER = re.compile(r"\b(cycles?|total|count|counter|cum|cumulative|hours|sum)\b")
MEASURE = re.compile(
    r"([mµμucdk]?m|in|inch|ft|mils?|rad|l|m3|kg)(/(s|sec|min|h)(\^?2|²)?)?( ?(rms|pk|peak))?|"
    r"ips|m?g|[mk]?[vawn]|k?hz|rpm|nm|[hkm]?pa|m?bar|psi|dba?|%|(°|deg ?)?[cf]|k|celsius|fahrenheit"
)
MOST_MEASURES = 20


def words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def column_key(name: str) -> str:
    """A column's name, normalized for comparison: Unicode form, case, spaces and underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def is_same(name: str, other: str) -> bool:
    return column_key(name) == column_key(other)


def names_a_setting(name: str) -> bool:
    return bool(SETTING.search(words_of(name))) and not COUNTER.search(words_of(name))


def names_a_whole(name: str) -> bool:
    """Whether a catalog's column is named like a unit. A bare "bearing" is likelier its type."""
    return bool(UNIT.fullmatch(words_of(name))) and not re.fullmatch(PARTS, words_of(name))


def are_measures(values: "pd.Series[Any]") -> bool:
    """Whether a column called `unit` holds the likes of mm/s."""
    distinct = [str(each).casefold() for each in values.dropna().unique()[:MOST_MEASURES] if each]
    is_plain = any(len(each) > 1 for each in distinct)  # a lone letter may well be a machine's
    return is_plain and all(MEASURE.fullmatch(each) for each in distinct)
