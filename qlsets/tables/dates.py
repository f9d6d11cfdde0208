"""Parsing columns of dates. A time keeps its clock value as written, whatever its zone."""

import datetime
from typing import NamedTuple

lazy import polars as pl

ISO_FORMAT, MONTH_FORMAT = "%Y-%m-%d", "%Y-%m"
# Each format with its pattern, after `_normalize_dates`. `%Y` alone would read `24` as the year 24.
_PATTERNS_BY_FORMAT = {
    ISO_FORMAT: r"^\d{4}-\d\d?-\d\d?$",
    "%d-%m-%Y": r"^\d\d?-\d\d?-\d{4}$",
    "%m-%d-%Y": r"^\d\d?-\d\d?-\d{4}$",
    "%d-%B-%Y": r"^\d\d?-[a-z]+-\d{4}$",
    "%B-%d-%Y": r"^[a-z]+-\d\d?-\d{4}$",
}
_TIME = (
    r"[t ,]+(?:at )?(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s?(?<meridiem>[ap]m)? ?(?<utc>z|utc|gmt)?(?:(?<hours>[-+]\d\d?):?(?<minutes>\d\d)?)?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_SAMPLE_SIZE = 50

# NamedTuple evaluates its annotations, which would import polars. An alias is evaluated lazily.
type _Series = pl.Series


class ParsedDates(NamedTuple):
    """`local` has the type Date if no cell has a time. `offsets` from UTC are None if no cell has a zone."""

    local: _Series
    offsets: _Series | None = None


def _normalize_dates(texts: pl.Series) -> pl.Series:
    """Reduce `mon, 5th jan 2015 19:44` to `5-jan-2015`."""
    dates = texts.str.replace(_TIME, " ").str.replace(_WEEKDAY, "").str.strip_chars()
    return dates.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace_all(r"[-/., ]+", "-")


def _parse_times(texts: pl.Series) -> pl.DataFrame:
    """Return the durations `time`, since midnight, and `offset`, from UTC. Each is null if it is absent."""
    hour, minute, hours, minutes = (
        pl.col(name).cast(pl.Int64, strict=False) for name in ("hour", "minute", "hours", "minutes")
    )
    meridiem = pl.col("meridiem")
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    offset = pl.coalesce(60 * hours + sign * minutes.fill_null(0), pl.when(pl.col("utc") != "").then(0))
    microseconds = (second * 1e6 + 1e-4).floor().cast(pl.Int64)
    fields = texts.str.extract_groups(_TIME).struct.unnest()
    return fields.select(
        time=pl.duration(hours=hour, minutes=minute, microseconds=microseconds),
        offset=pl.duration(minutes=offset),
    )


def parse_dates(texts: pl.Series, date_format: str) -> ParsedDates:
    """Parse stripped `texts` with a format from `find_date_formats`. An invalid text gives null."""
    if date_format == MONTH_FORMAT:
        return ParsedDates((texts + "-01").str.to_date(ISO_FORMAT, strict=False))
    if date_format == ISO_FORMAT and (lengths := texts.str.len_bytes()).min() == lengths.max():
        # The two commonest spellings need no regular expression.
        dates = None
        if lengths.max() == 10:
            dates = texts.str.to_date(ISO_FORMAT, strict=False)
        elif lengths.max() == 19:
            dates = texts.str.to_datetime(f"{ISO_FORMAT} %H:%M:%S", strict=False, time_unit="us")
        if dates is not None and dates.null_count() == texts.null_count():
            return ParsedDates(dates)
    texts = texts.str.to_lowercase()
    days = _normalize_dates(texts).str.extract(_PATTERNS_BY_FORMAT[date_format], 0)
    dates = days.str.to_date(date_format, strict=False)
    if not texts.str.contains(":", literal=True).any():
        return ParsedDates(dates)
    times, offsets = _parse_times(texts)
    local = dates.cast(pl.Datetime("us")) + times.fill_null(datetime.timedelta())
    return ParsedDates(local, None if offsets.null_count() == len(offsets) else offsets)


def find_date_formats(texts: pl.Series) -> dict[str, ParsedDates]:
    """Return each distinct way to read all the non-null `texts`, by its format."""
    sample = texts.drop_nulls().head(_SAMPLE_SIZE)
    if sample.str.contains(r"^\d{4}-\d\d$").all():
        formats = [MONTH_FORMAT]
    else:
        days = _normalize_dates(sample.str.to_lowercase())
        formats = [name for name, pattern in _PATTERNS_BY_FORMAT.items() if days.str.contains(pattern).all()]
    readings: dict[str, ParsedDates] = {}
    for date_format in formats:
        dates = parse_dates(texts, date_format)
        is_duplicate = any(dates.local.equals(other.local) for other in readings.values())
        if dates.local.null_count() == texts.null_count() and not is_duplicate:
            readings[date_format] = dates
    return readings


def find_invalid_date(texts: pl.Series) -> int | None:
    """Return the index of the first text that fails under the format that reads the most, if any does."""
    readings = (parse_dates(texts, name).local for name in (*_PATTERNS_BY_FORMAT, MONTH_FORMAT))
    return (min(readings, key=pl.Series.null_count).is_null() & texts.is_not_null()).index_of(True)
