"""Numbers as people write them: either decimal mark, grouped digits, accountants' signs, units."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from curvesmith.tables.units import CURRENCY, MULTIPLES, SUFFIXES, factor, is_unit

PLAIN = re.compile(r" *[-+]?(?:9+\.?9*|\.9+)(?:[eE][-+]?9+)? *")  # the shapes that C reads as they stand

_TYPOGRAPHY = str.maketrans("−–－＋．，’\u00a0\u202f\u2009", "---+.,'   ")
UNCERTAINTY = re.compile(r"(?<=[\d.])(?:\(\d\d?\)| ?(?:±|\+/-) ?[\d.,]+)")
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?P<currency>{CURRENCY})? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:[eEdD](?P<exponent>[-+]?\d+))?"
    rf"(?:{UNCERTAINTY.pattern})?"
    r"(?P<last_sign>-?) ?(?P<unit>[^\d\s#()][^#()]*?)??(?(open)\))(?:\s+#.*)?"
)
FLAG = re.compile(r"(?<=\d)(?:[#*†]+| [bcepr]{1,3}| ?\([a-z]\))\s*$")  # estimated, provisional and so on
_POWER_OF_TEN = re.compile(r" ?[×x·*] ?(?:10|99)(?:\^([-+]?\d+)|([⁻⁰¹²³⁴-⁹]+))")  # 99 is the shape of 10
_ACCOUNTING_BRACKET = re.compile(rf"^({CURRENCY}) *\(")
_ACCOUNTING_ZERO = re.compile(rf"^(?:({CURRENCY}) *-|- +({CURRENCY}))$")
_KEPT_AS_TEXT = re.compile(r"""^(?:'|="?)([^'"]+)['"]?$""")  # what stops a spreadsheet from converting a cell
_WIDE_EXPONENT = re.compile(r"(?<=\.\d{4})(\d*)(?=[-+]\d{3}$)")  # Fortran drops the E to make room
_DURATION = re.compile(r"(?:\d+ ?(?:d|h|min) ?){1,3}\d+ ?(?:h|min|s)")


def _standardised(text: str) -> str:
    text = _WIDE_EXPONENT.sub(r"\1e", _KEPT_AS_TEXT.sub(r"\1", text.translate(_TYPOGRAPHY).strip()))
    text = _ACCOUNTING_ZERO.sub(r"\1\g<2>0", _ACCOUNTING_BRACKET.sub(r"(\1", text))
    if _DURATION.fullmatch(text):
        terms = re.findall(r"(\d+) ?([a-z]+)", text)
        last = terms[-1][1]
        return f"{sum(float(size) * (factor(unit, last) or 0) for size, unit in terms):.0f} {last}"
    return _POWER_OF_TEN.sub(
        lambda power: "e" + unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-"), text
    )


def _digits_with(decimal: str, grouping: str) -> re.Pattern[str]:
    groups = rf"(?!0)\d{{1,3}}(?P<mark>[{grouping}' ])(?:\d{{2,3}}(?P=mark))*\d{{3}}"  # pairs: 12,34,567
    return re.compile(rf"(?:{groups}|\d*)(?:[{decimal}]\d*)?")


_DIGITS = {".": _digits_with(".", ","), ",": _digits_with(",", ".")}


@dataclass(frozen=True)
class Spelling:
    """The readings of a number, by decimal mark. 1,234 has two that differ; 1,5 has only one."""

    readings: dict[str, float]
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1

    @property
    def proven_mark(self) -> str | None:
        return next(iter(self.readings)) if len(self.readings) == 1 else None


@lru_cache(maxsize=4096)
def spelling(text: str) -> Spelling | None:
    parts = _NUMBER.fullmatch(_standardised(FLAG.sub("", text)))
    if not parts:
        return None
    unit, power = parts["unit"] or "", 0
    if parts["currency"] and unit in MULTIPLES and not parts["exponent"]:
        power = MULTIPLES[unit]
    elif unit and unit not in SUFFIXES and not is_unit(unit):
        return None
    signs = "".join(parts[name] or "" for name in ("open", "sign", "late_sign", "last_sign"))
    if len(signs) > 1:
        return None
    readings = {}
    for mark, pattern in _DIGITS.items():
        digits = pattern.fullmatch(parts["digits"])
        if digits and not (digits["mark"] and parts["exponent"]):
            bare = digits[0].replace(digits["mark"] or " ", "").replace(mark, ".")
            size = float(f"{bare}e{parts['exponent'] or power}")
            readings[mark] = -size if signs in ("-", "(") else size
    return Spelling(readings, parts["currency"] or unit) if readings else None


def magnitude(text: str) -> float:
    """A cell's number where a mark is taken as decimal, or NaN. For judging a layout, and for settings."""
    number = spelling(text)
    return min(number.readings.values(), key=abs) if number else math.nan
