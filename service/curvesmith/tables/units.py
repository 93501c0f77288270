"""Recognises units of measurement, to tell a row of units from a row of names, and 12 V from a label."""

import re

_PREFIXED = (
    "m|g|s|A|K|mol|M|Hz|N|Pa|J|W|Wh|Ah|C|V|F|Ω|[Oo]hms?|S|T|H|[lL]|eV|bar|rad|B|Bq|Gy|Sv|Da|lx|cal|Torr"
)
_PLAIN = (
    r"[°º] ?[CFK]?|deg(?:rees?)?[ _]?[CFK]?|℃|%(?: ?RH)?|‰|Å|sec(?:ond)?s?|msec|min(?:ute)?s?|h|hrs?|hours?"
    r"|d|days?|weeks?|months?|yrs?|years?|ppm|ppb|rpm|psi|atm|dBm?|in|ft|lbs?|mph|mmHg|a\.? ?u\.?"
    r"|arb\.?(?: ?u\w*\.?)?|counts?|cts|cps|px|units?|volts?|amps?|met(?:er|re)s?|USD|EUR|GBP|CHF|[$€£¥]"
)
_POWERS = dict(zip("fpnuµμmcdhkMG", (-15, -12, -9, -6, -6, -6, -3, -2, -1, 2, 3, 6, 9), strict=True))
_PREFIX = f"[{''.join(_POWERS)}]"
_SCALED = re.compile(rf"({_PREFIX}??)((?:{_PREFIXED})(?:/\w+)?)")
_FACTOR = rf"(?:{_PREFIX}?(?:{_PREFIXED})|(?i:{_PLAIN}))(?:\^?-?\d|[⁻¹²³]+)?"
_UNIT = re.compile(rf"(?:1?/)?{_FACTOR}(?:[/·*. ]{_FACTOR}){{0,3}}")
BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def factor(unit: str, target: str) -> float | None:
    """How many of `target` make one `unit`, if they differ at most in their prefix."""
    if unit in (target, ""):
        return 1.0
    given, wanted = _SCALED.fullmatch(unit), _SCALED.fullmatch(target)
    if not (given and wanted and given[2] == wanted[2]):
        return None
    return 10.0 ** (_POWERS.get(given[1], 0) - _POWERS.get(wanted[1], 0))


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))
