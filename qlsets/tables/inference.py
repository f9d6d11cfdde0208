"""Inferring the type of a column of texts from all its cells, and parsing them with that type."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

lazy import polars as pl

from qlsets.tables.cell_values import MISSING_MARKERS
from qlsets.tables.dates import MONTH_FORMAT, find_date_formats, parse_dates

type ContentType = Literal["numbers", "truth values", "dates", "text", "nothing"]
# Among texts, `none` and `-` are answers, so fewer markers mean a missing value than among numbers.
_TEXT_MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "NaN", "NULL")
# Only such a cell can be a truth value, a number or a date.
_VALUE_CANDIDATE = re.compile(r"true|false|(?=.{1,400}$)\D*\d.*", re.IGNORECASE)
_NUMBER_CANDIDATE = re.compile(r"[-+−]?[\d.,'\s]+([eE][-+]?\d+)?")
# Among the codes of countries, `NA` is Namibia.
_COUNTRY_CODE = re.compile("[A-Z]{2}")
_MIN_PHONE_NUMBER = 10**7
# For each decimal mark, a number whose thousands may be grouped.
_NUMBER_PATTERNS = {
    decimal: rf"^[-+]?(?:[1-9][0-9]{{0,2}}(?:[{group}' \u00a0\u202f][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    rf"|(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?)$"
    for decimal, group in (".,", ",.")
}


@dataclass(frozen=True)
class TextType:
    """How a column's texts are read. `format` is a decimal mark or a date format.

    Numbers are codes if parsing would lose part of their identity, as for `007`, or `1.10` beside `1.1`.
    """

    content_type: ContentType
    format: str = ""
    is_integer: bool = False
    is_code: bool = False
    has_times: bool = False
    zone: Literal["utc", "other"] | None = None
    missing_markers: tuple[str, ...] = ("",)

    @property
    def is_lossless(self) -> bool:
        """Whether the parsed values can replace the texts in a saved file."""
        return not (self.is_code or self.zone == "other" or self.format == MONTH_FORMAT)

    def parse_texts(self, texts: pl.Series, in_utc: bool = False) -> pl.Series:
        """Return the values, with null for a missing one. `in_utc` applies the zones of times."""
        if self.content_type == "text":
            is_missing = texts.is_in(self.missing_markers)
            return texts.set(is_missing, None) if is_missing.any() else texts
        texts = clean_texts(texts)
        if self.content_type == "truth values":
            return texts.str.to_lowercase() == "true"
        if self.content_type == "dates":
            dates, offsets = parse_dates(texts, self.format)
            dates = dates.cast(pl.Datetime("us") if self.has_times else pl.Date)
            if in_utc and offsets is not None:
                return dates - offsets.fill_null(datetime.timedelta())
            return dates
        numerals = normalize_numerals(texts, self.format or ".")
        return numerals.cast(pl.Int64 if self.is_integer else pl.Float64, strict=False)


def clean_texts(texts: pl.Series) -> pl.Series:
    """Strip `texts`, and replace the markers of missing values with null."""
    texts = texts.str.strip_chars()
    short_texts = texts.filter(texts.str.len_bytes() <= max(map(len, MISSING_MARKERS))).drop_nulls().unique()
    markers = short_texts.filter(short_texts.str.to_lowercase().is_in(MISSING_MARKERS)).to_list()
    return texts.set(texts.is_in(markers), None) if markers else texts


def normalize_labels(texts: pl.Series) -> pl.Series:
    """Remove the differences that a reader cannot see: surrounding spaces and decomposed accents."""
    is_ascii = texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    if is_ascii and not (texts.str.starts_with(" ") | texts.str.ends_with(" ")).any():
        return texts
    return texts.str.strip_chars().str.normalize("NFC")


def normalize_numerals(texts: pl.Series, decimal: str) -> pl.Series:
    """Rewrite numbers with the mark `decimal` as polars parses them. Any other text gives null."""
    numerals = texts.str.replace("−", "-", literal=True).str.extract(_NUMBER_PATTERNS[decimal], 0)
    return numerals.str.replace_all(rf"[^-+0-9eE{decimal}]", "").str.replace(",", ".", literal=True)


def _cast_numerals(texts: pl.Series, is_integer: bool) -> pl.Series | None:
    """Return None unless each text is a plain finite number or marks a missing value."""
    numbers = texts.cast(pl.Int64 if is_integer else pl.Float64, strict=False)
    if not is_integer and not numbers.is_finite().all():
        numbers = numbers.set(~numbers.is_finite(), None)
    if numbers.null_count() > texts.null_count():
        rejected = clean_texts(texts.filter(numbers.is_null()))
        if rejected.null_count() < len(rejected):
            return None
    return numbers


def _are_codes(numerals: pl.Series, numbers: pl.Series) -> bool:
    # A regular expression is slow, so each sees only the numerals that pass a cheaper test.
    has_zero = numerals.str.starts_with("0") & ~numerals.str.starts_with("0.")
    if numerals.filter(has_zero).str.contains("^0[0-9]").any():
        return True
    if numbers.dtype == pl.Int64:
        return bool((numerals.str.starts_with("+") & (numbers >= _MIN_PHONE_NUMBER)).any())
    if numerals.filter(numbers.abs() >= 2.0**53).str.contains("^[-+]?[0-9]+$").any():
        return True
    # Sections such as 1.10 and 1.1 are different codes with one value.
    padded = numerals.filter(numerals.str.ends_with("0"))
    padded = padded.filter(padded.str.contains(r"^[0-9]+\.[1-9]0+$")).unique()
    return len(padded) > 0 and bool(numerals.is_in(padded.str.strip_chars_end("0").to_list()).any())


def _may_group_thousands(texts: pl.Series, sample: Sequence[str], delimiter: str | None) -> bool:
    """Whether the points in plain numbers, such as `1.200` and `950`, may be a German file's grouping."""
    pattern = r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})?$"
    if delimiter is None or not all(re.match(pattern, text) for text in sample):
        return False
    texts = clean_texts(texts)
    has_point = texts.str.contains(".", literal=True)
    # A program that writes `950` for a whole number does not write `1.200` for 1.2.
    is_inconsistent = not has_point.all() and (has_point & texts.str.ends_with("0")).any()
    return bool(texts.str.contains(pattern).all() and (delimiter == ";" or is_inconsistent))


def _infer_numbers(
    texts: pl.Series, sample: Sequence[str], delimiter: str | None
) -> tuple[TextType, pl.Series] | None:
    def cast_column(numerals: pl.Series, decimal: str) -> tuple[TextType, pl.Series] | None:
        may_be_integer = not any(decimal in text for text in sample)
        for is_integer in (True, False) if may_be_integer else (False,):
            if (numbers := _cast_numerals(numerals, is_integer)) is not None:
                is_code = _are_codes(numerals, numbers)
                return TextType("numbers", decimal, is_integer, is_code), numbers
        return None

    result = cast_column(texts, ".")
    if result is None:
        cleaned = clean_texts(texts)
        readings = {decimal: normalize_numerals(cleaned, decimal) for decimal in _NUMBER_PATTERNS}
        marks = [mark for mark, numerals in readings.items() if numerals.null_count() == cleaned.null_count()]
        if not marks or (len(marks) == 2 and cleaned.str.contains(",", literal=True).any()):
            return None
        result = cast_column(readings[marks[0]], marks[0])
    if result and result[0].format == "." and not result[0].is_integer:
        return None if _may_group_thousands(texts, sample, delimiter) else result
    return result


def infer_text_type(
    sample: Sequence[str], load_texts: Callable[[], pl.Series], delimiter: str | None
) -> tuple[TextType, pl.Series | None]:
    """Return the first type that reads all the texts in exactly one way, and their values if it parsed them.

    `sample` has the first texts that are not missing. It decides for prose, which is then never loaded.
    `delimiter` is as in `Cells`.
    """
    if all(map(_VALUE_CANDIDATE.fullmatch, sample)) and sample:
        texts = load_texts()
        if sample[0].lower() in ("true", "false"):
            if clean_texts(texts).str.to_lowercase().is_in(["true", "false"]).all():
                return TextType("truth values"), None
        elif _NUMBER_CANDIDATE.fullmatch(sample[0]) and (result := _infer_numbers(texts, sample, delimiter)):
            return result
        elif len(readings := find_date_formats(clean_texts(texts))) == 1:
            [(date_format, (dates, offsets))] = readings.items()
            is_utc = offsets is not None and (offsets.dt.total_minutes() == 0).all()
            zone: Literal["utc", "other"] | None = None if offsets is None else "utc" if is_utc else "other"
            return TextType("dates", date_format, has_times=dates.dtype != pl.Date, zone=zone), dates
    if not sample:
        return TextType("nothing"), None
    markers: tuple[str, ...] = _TEXT_MISSING_MARKERS if delimiter is not None else ("",)
    if all(map(_COUNTRY_CODE.fullmatch, sample)):
        markers = tuple(marker for marker in markers if marker != "NA")
    return TextType("text", missing_markers=markers), None
