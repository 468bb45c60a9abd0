"""A latitude or longitude written as text."""

import re

_NUMBER = r"\d{1,12}(?:\.\d{1,30})?(?:E-\d{1,3})?(?:/\d{1,12})?"
_LETTER = r"N(?:ORTH)?|S(?:OUTH)?|E(?:AST)?|W(?:EST)?"
_COORDINATE = re.compile(
    rf"(?P<before>{_LETTER})? ?(?P<sign>[+-]?) ?(?P<degrees>{_NUMBER})"
    rf"(?:(?: ?(?:°|º|DEG|,|:) ?| )(?P<minutes>{_NUMBER})(?:(?: ?['′\u2019,:] ?| )(?P<seconds>{_NUMBER}))?)?"
    rf"""(?: ?(?:°|º|DEG|''|['′\u2019"″”]))?,? ?(?P<after>{_LETTER})?"""
)
_COMMA_AND_DIGITS = re.compile(r"[+-]?\d+,\d{3,} ?[NSEW]?")


def parse_coordinate(text: str, hemispheres: str, reference: str = "") -> float:
    """Degrees from `-22.95`, `22,57.11S`, `22 deg 57' 6.84" S` or `22/1 57/1 684/100`.

    `hemispheres` is NS or EW. `reference` is the hemisphere where a field of its own holds it.
    """
    text = " ".join(text.upper().replace("−", "-").split())
    if _COMMA_AND_DIGITS.fullmatch(text):  # no count of minutes has three digits
        text = text.replace(",", ".")
    if not (match := _COORDINATE.fullmatch(text)):
        raise ValueError("must be degrees, like 48.8584 or 48°51'30\"N")
    letters = {word[0] for word in (match["before"], match["after"]) if word} or set(reference.strip()[:1].upper())
    if len(letters) > 1 or not letters <= set(hemispheres):
        raise ValueError(f"the hemisphere must be {' or '.join(hemispheres)}")
    parts = [parse_fraction(match[name] or "0") for name in ("degrees", "minutes", "seconds")]
    if max(parts[1:]) > 60:
        raise ValueError("minutes and seconds go up to 60")
    if parts[0] % 1 and any(parts[1:]):
        raise ValueError("must be one coordinate, and looks like two")
    size = parts[0] + parts[1] / 60 + parts[2] / 3600
    return -size if match["sign"] == "-" or hemispheres[1] in letters else size


def parse_fraction(text: str) -> float:
    """Cameras write 0/0 for the parts that they do not use."""
    top, _, bottom = text.partition("/")
    return float(top) / float(bottom or 1) if float(bottom or 1) else 0.0
