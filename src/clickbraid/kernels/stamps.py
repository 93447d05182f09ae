"""Reading times, however they are spelled, by the look of their numbers and words."""

from typing import Any

import numpy as np

from clickbraid.kernels.intrinsics import AHEAD, prefetch
from clickbraid.kernels.jit import kernel

int64: Any = np.int64  # Numba would compile a kernel again for each narrower type that it is called with.

UNREADABLE, LOCAL, EXACT = range(3)
ZERO, NINE, COLON, POINT, COMMA, PLUS, MINUS, SLASH, LOWER_A, LOWER_Z = b"09:.,+-/az"
SECOND = 1_000_000
FIRST_YEAR, LAST_YEAR = 1970, 2200
DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])

# What a word means, by its first three letters. Months are 1 to 12.
UNKNOWN, FILLER, UTC, AM, PM = 0, 13, 14, 15, 16
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MEANINGS = [*MONTHS, "mon tue wed thu fri sat sun t at st nd rd th", "z utc gmt", "am", "pm"]
WORDS = np.zeros(1 << 15, np.int8)
for _meaning, _words in enumerate(MEANINGS, start=1):
    for _word in _words.split():
        WORDS[sum((letter & 31) << (5 * place) for place, letter in enumerate(_word.encode()))] = _meaning


@kernel
def _days(year: int, month: int, numbers: int, count: int, day_first: bool) -> int:
    """Days since 1970, or -1. What `year` and `month` don't give is in `numbers`: `count` pairs of digits."""
    if year < 0:
        numbers, year = divmod(numbers, 100)
        year, count = year + (2000 if year < FIRST_YEAR % 100 else 1900), count - 1
    day = numbers % 100
    if count != 1 + (month == 0):
        return -1
    if month == 0:
        month, day = (day, numbers // 100) if day_first else (numbers // 100, day)
    leap = year % 4 == 0 and year != 2100
    if not (FIRST_YEAR <= year < LAST_YEAR and 1 <= month <= 12):
        return -1
    if not 1 <= day <= DAYS_BEFORE[month] - DAYS_BEFORE[month - 1] + (leap and month == 2):
        return -1
    leap_days = (year - 1969) // 4 - (year > 2100) + (leap and month > 2)
    return int((year - 1970) * 365 + leap_days + DAYS_BEFORE[month - 1] + day - 1)


@kernel
def _seconds(clock: int, count: int, half: int) -> int:
    """Seconds since midnight, or -1, from `count` pairs of digits and perhaps AM or PM."""
    clock *= 1 if count == 3 else 100 if count == 2 else 10_000
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    if hour > 23 or minute > 59 or second > 60:
        return -1
    if half != 0:
        hour = hour % 12 + (12 if half == PM else 0)
    return (hour * 60 + minute) * 60 + second


@kernel
def read_stamps(text: np.ndarray, spans: np.ndarray, day_first: bool) -> tuple[np.ndarray, np.ndarray]:  # noqa: C901
    """Microseconds since 1970, and whether each is UNREADABLE, LOCAL or EXACT. `spans[:, row]` are a stamp's parts.

    A stamp is an epoch number, whose unit shows in its length, or a date with an optional clock and offset.
    `day_first` settles only dates such as 03/04/2026. With dots, the day is always first.
    """
    times, kinds = np.zeros(spans.shape[1], np.int64), np.zeros(spans.shape[1], np.int8)
    for row in range(spans.shape[1]):
        prefetch(text, spans[0, min(row + AHEAD, spans.shape[1] - 1), 0], 32)
        # `date` and `clock` gather pairs of digits, which `dates` and `clocks` count. `offset` is in minutes.
        year = epoch = int64(-1)
        month = date = dates = clock = clocks = fraction = offset = sign = half = int64(0)
        unit = SECOND
        zoned = strange = broken = year_first = dotted = False
        for part in range(len(spans)):
            at, end = int64(spans[part, row, 0]), int64(spans[part, row, 1])
            before = 0
            while at < end:
                byte, start, value = int64(text[at]), at, 0
                if LOWER_A <= byte | 0x20 <= LOWER_Z:
                    while at < end and LOWER_A <= text[at] | 0x20 <= LOWER_Z:
                        value |= (text[at] & 31) << (5 * (at - start)) if at < start + 3 else 0
                        at += 1
                    meaning = int64(WORDS[value])
                    month = meaning if UNKNOWN < meaning < FILLER and month == 0 else month
                    half = meaning if meaning >= AM else half
                    zoned, strange, before = zoned or meaning == UTC, strange or meaning == UNKNOWN, 0
                    continue
                if not ZERO <= byte <= NINE:
                    before = byte
                    at += 1
                    continue
                while at < end and ZERO <= text[at] <= NINE:
                    value = value * 10 + text[at] - ZERO
                    at += 1
                width = at - start
                dated = dates + (year >= 0) + (month > 0) >= 3
                if (before == POINT or before == COMMA) and (clocks == 3 or epoch >= 0):  # noqa: SIM109
                    scale = unit
                    for digit in range(start, at):
                        scale //= 10
                        fraction += scale * (text[digit] - ZERO)
                elif (before == PLUS or before == MINUS) and clocks >= 2:  # noqa: SIM109
                    sign = 1 if before == PLUS else -1
                    offset = value // 100 * 60 + value % 100 if width > 2 else value * 60
                    broken = broken or width > 4
                elif before == COLON and sign != 0 and width == 2:
                    offset += value
                elif 0 < clocks < 3 and width == 2 and (before == COLON or before == POINT or before == MINUS):  # noqa: SIM109
                    clock = clock * 100 + value
                    clocks += 1
                elif clocks == 0 and width <= 6 and (dated or (width <= 2 and text[at] == COLON and before != SLASH)):
                    clock, clocks = value, (width + 1) // 2
                elif width == 4 and year < 0:
                    year, year_first = value, dates == 0
                elif width <= 2 and not dated:
                    date = date * 100 + value
                    dotted = dotted or before == POINT
                    dates += 1
                elif year >= 0 or dates > 0 or epoch >= 0 or width < 8 or width > 19:
                    broken = True
                elif width == 8 or width == 14 or (width == 12 and value < LAST_YEAR * 10**8):  # 20260310090000
                    clocks = (width - 8) // 2
                    value, clock = divmod(value, 1 if width == 8 else 10_000 if width == 12 else 1_000_000)
                    year, month, date, dates = value // 10_000, value // 100 % 100, value % 100, 1
                else:
                    unit = SECOND if width <= 10 else 1000 if width <= 13 else 1
                    epoch = value * unit if width <= 16 else value // 1000
                    broken = broken or not 0 <= epoch < (LAST_YEAR - FIRST_YEAR) * 365 * 86_400 * SECOND
        if epoch >= 0:
            if not (broken or strange or dates > 0 or year >= 0):
                times[row], kinds[row] = epoch + fraction, EXACT
            continue
        days = _days(year, month, date, dates, (day_first or dotted) and not year_first)
        seconds = _seconds(clock, clocks, half)
        # An unknown word may be a zone's name, which means nothing without an offset.
        if days >= 0 and seconds >= 0 and offset < 24 * 60 and not broken and (sign != 0 or not strange):
            times[row] = (days * 86_400 + seconds - sign * offset * 60) * SECOND + fraction
            kinds[row] = EXACT if zoned or sign != 0 else LOCAL
    return times, kinds
