"""Capture times, as cameras, photo managers and people write them."""

import re
from datetime import UTC, datetime, timedelta, timezone

_DATE = re.compile(r"(\d{4})[-:/.](\d\d?)[-:/.](\d\d?)(?!\d)")
_MONTHS = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
# As spreadsheets save a date: 31.05.2024, 31 May 2024 or May 31, 2024. With slashes, the day could be the month.
_YEAR_LAST = re.compile(
    rf"(?:(?P<day>\d\d?)(?:\.(?P<month>\d\d?)\.|[ -](?P<name>{_MONTHS})[A-Z]*[ -])"
    rf"|(?P<name_first>{_MONTHS})[A-Z]* (?P<day_second>\d\d?),? )(?P<year>\d{{4}}),?"
)
_DATE_ALONE = re.compile(r"\d{4}(?:-\d\d){0,2}|\d{8}")
_UNSET = re.compile(r"[0 :T-]*")
# Time zones in use, in minutes east of UTC.
_OFFSETS = {*range(-720, 841, 60), -570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825}
# A fix may be this much older than the shot. Beyond it, the gap says nothing about the time zone.
_MAX_FIX_AGE = timedelta(minutes=5)


def parse_time(text: str) -> datetime | None:
    """ISO 8601 or EXIF style. None for a clock that was never set, and for a date alone, which is no moment."""
    text = text.strip("\0 ").upper()
    if _UNSET.fullmatch(text):
        return None
    if date := _YEAR_LAST.match(text):
        year, rest = date["year"], text[date.end() :]
        month = date["month"] or _MONTHS.find((date["name"] or date["name_first"])[:3]) // 4 + 1
        text = f"{year}-{month}-{date['day'] or date['day_second']}{rest}"
    if date := _DATE.match(text):
        text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
    if _DATE_ALONE.fullmatch(text):
        return None
    text = re.sub(r" (?=\d:)", " 0", re.sub(r" ?(?:UTC|GMT)$", "Z", text))
    try:
        if not re.match(r"\d{4}-?\d\d-?\d\d[T ]", text):  # Python would take any character between date and time
            raise ValueError(text)
        time = datetime.fromisoformat(re.sub(r" (?=[+-])", "", text))
        time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)  # at the calendar's ends, times cannot be compared
    except (ValueError, OverflowError):
        raise ValueError("write it with the year first and a 24-hour clock, like 2024-05-31T14:30:00+02:00") from None
    return time


def with_gps_offset(local: datetime, fix: datetime) -> datetime:
    """The camera's time in the zone that its gap to the satellites' UTC shows, where it shows one."""
    gap = local.replace(tzinfo=UTC) - fix
    offset = min((timedelta(minutes=minutes) for minutes in _OFFSETS), key=lambda offset: abs(gap - offset))
    return local.replace(tzinfo=timezone(offset)) if abs(gap - offset) <= _MAX_FIX_AGE else local


def fuller_time(first: datetime | None, second: datetime | None) -> datetime | None:
    """The first, unless the second is the same time with its offset or its fraction of a second."""
    if not (first and second):
        return first or second
    compared = second if first.tzinfo else second.replace(tzinfo=None)
    return second if first in (compared, compared.replace(microsecond=0)) else first
