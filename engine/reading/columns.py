"""From cells to variables: a column becomes numbers (Float64) or categories (Enum)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from engine.errors import InputError
from engine.reading.files import ROW, TableFile
from engine.reading.keys import WRITTEN_GAPS, as_labels

Code = str | int | float
FEW_LEVELS, MOST_LEVELS = 30, 20_000
USUAL_GAPS = (*WRITTEN_GAPS, "None", "-", ".", "?")

DOTS_FOR_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"
SPACES_FOR_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(\s\d{3})+([.,]\d+)?$"
PLAINLY = "save the file without separators of thousands, with decimal points"


@dataclass(frozen=True)
class Cells:
    """A column as read, with what an error needs to point at a cell."""

    values: pl.Series
    rows: pl.Series
    origin: str
    decimal_comma_is_usual: bool | None = False
    labels: Mapping[str, str] = field(default_factory=dict)
    """The value labels that the file gives its codes."""

    @property
    def is_labelled(self) -> bool:
        """Whether most of its codes stand for words. A scale with labels at its two ends holds numbers."""
        if not self.labels:
            return False
        worded = [code for code, label in self.labels.items() if code != label]
        codes = as_labels(self.values.drop_nulls().unique())
        return 2 * int(codes.is_in(worded).sum()) > len(codes)

    def at(self, places: pl.Series) -> "Cells":
        return replace(self, values=self.values.gather(places), rows=self.rows.gather(places))

    def refuse(self, wrong: pl.Series, problem: str, fix: str) -> InputError:
        rows = self.rows.filter(wrong).sort(nulls_last=True)
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return InputError(f'{self.origin}, column "{self.values.name}", row {rows[0]}{more}: {problem}.', fix)


def cells_of(file: TableFile, rows: pl.DataFrame, name: str) -> Cells:
    """Return one of the columns that were read from the file."""
    return Cells(rows[name], rows[ROW], str(file.path), file.decimal_comma_is_usual, file.value_labels(name))


def labels_of(codes: Sequence[Code]) -> list[str]:
    """Return codes from the study as the text that `as_labels` gives for the same codes in a file."""
    return as_labels(pl.Series([str(code).strip() for code in codes], dtype=pl.String)).to_list()


def codes_meant(written: Sequence[Code], labels: Mapping[str, str]) -> list[str]:
    """Return the codes that a study names, each by itself or by its value label."""
    by_label = {label: code for code, label in labels.items()}
    return [name if name in labels else by_label.get(name, name) for name in labels_of(written)]


def with_labels(codes: pl.Series, labels: Mapping[str, str]) -> pl.Series:
    """Return the column with value labels in place of its codes, as categories in the order of the codes."""
    if not labels:
        return codes
    text = as_labels(codes)
    order = codes.dtype.categories if isinstance(codes.dtype, pl.Enum) else natural_order(text)
    return text.replace(labels).cast(pl.Enum(order.replace(labels).unique(maintain_order=True)))


def without(values: pl.Series, missing: Sequence[Code]) -> pl.Series:
    """Return the column with its declared missing codes made null."""
    if not missing:
        return values
    labels, codes = _unspaced(as_labels(values)), _unspaced(pl.Series(labels_of(missing)))
    as_number = labels.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    decimals = codes.filter(codes.str.contains(r"\d\.\d")).cast(
        pl.Float64, strict=False
    )  # -9.9 is "-9,90" too
    gone = (labels.is_in(codes.implode()) | as_number.is_in(decimals.implode())).fill_null(False)
    if values.dtype == pl.Float32:  # Stata's default type holds 9999999999 as 1e10
        gone |= values.is_in(codes.cast(pl.Float32, strict=False).implode()).fill_null(False)
    return pl.select(pl.when(~gone).then(values).alias(values.name)).to_series()


def categories(cells: Cells, levels: Sequence[Code] = ()) -> pl.Series:
    """Return the column's codes as categories: in the order of `levels`, or else by number or alphabet."""
    labels = as_labels(cells.values)
    if not levels:
        distinct = labels.drop_nulls().n_unique()
        if distinct > MOST_LEVELS or distinct > max(FEW_LEVELS, labels.count() / 2):
            raise InputError(  # levels are printed in tables, and these could be keys or free text
                f'{cells.origin}, column "{labels.name}" has {distinct:,} different values in '
                f"{labels.count():,} rows: too many for categories.",
                "leave the column out, or group its values with derive. If they are quantities with zeros in "
                f'front, write numeric = ["{labels.name}"].',
            )
        return labels.cast(pl.Enum(natural_order(labels)))
    order = list(dict.fromkeys(codes_meant(levels, cells.labels)))
    if (unknown := ~labels.is_in(order).fill_null(True)).any():
        raise cells.refuse(
            unknown,
            "a code that is not among the column's levels",
            f"add the code to levels, or declare it as missing = {{ {labels.name} = [...] }}.",
        )
    return labels.cast(pl.Enum(order))


def natural_order(labels: pl.Series) -> pl.Series:
    """Return the distinct labels, numbers first and by size."""
    distinct = pl.DataFrame({"label": labels.drop_nulls().unique()})
    return distinct.sort(pl.col("label").cast(pl.Float64, strict=False), "label", nulls_last=True)["label"]


def numbers(cells: Cells, *, insist: bool = True, padded: bool = False) -> pl.Series | None:
    """Return the column as numbers, or None if it holds words or codes.

    With `insist`, numbers with a stray word among them are refused: as categories they would run, wrongly.
    Numbers with zeros in front are codes, unless they may be `padded`.
    """
    values = cells.values
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        parsed = values.cast(pl.Float64).fill_nan(None)
    elif values.dtype != pl.String:
        raise InputError(
            f'{cells.origin}, column "{values.name}" holds {values.dtype.base_type()} values.',
            "use a column of numbers or text, or make one with derive.",
        )
    elif not padded and values.str.contains(r"^0\d+$").any():
        return None
    else:
        parsed = _plain(cells).cast(pl.Float64, strict=False).fill_nan(None)
        if (words := values.is_not_null() & parsed.is_null()).any():
            if insist and parsed.drop_nulls().n_unique() > values.filter(words).n_unique():
                gap = next((f'"{gap}"' for gap in USUAL_GAPS if gap in values.filter(words)), "...")
                raise cells.refuse(
                    words,
                    "text in a column of numbers",
                    f"if it means no answer, declare missing = {{ {values.name} = [{gap}] }}; if the numbers "
                    f'are codes, declare categorical = ["{values.name}"].',
                )
            return None
    if (endless := parsed.is_infinite().fill_null(False)).any():
        raise cells.refuse(endless, "an infinite number", "empty the cell, or mend the formula that gave it.")
    return parsed


def _unspaced(text: pl.Series) -> pl.Series:
    spaced = text.str.contains(SPACES_FOR_THOUSANDS).fill_null(False)
    return text.str.replace_all(r"\s", "").zip_with(spaced, text) if spaced.any() else text


def _plain(cells: Cells) -> pl.Series:
    """Return the text with decimal points and without separators of thousands."""
    text = _unspaced(cells.values.str.replace("\u2212", "-", literal=True))
    if text.str.ends_with("*").any():  # statistical offices mark provisional figures so
        text = text.str.strip_chars_end("*")
    with_comma = text.filter(text.str.contains(r"^[-+]?[\d.,]*,[\d.]+([eE][-+]?\d+)?$").fill_null(False))
    if with_comma.is_empty():
        dotted = text.str.contains(r"\d\.\d").fill_null(False)
        if not (dotted.any() and text.filter(dotted).str.contains(DOTS_FOR_THOUSANDS).all()):
            return text
        if text.str.contains(r"\..*\.").any():
            return text.str.replace_all(".", "", literal=True)
        if cells.decimal_comma_is_usual is not False:
            raise cells.refuse(
                dotted, "a dot that may mark decimals or thousands", f"{PLAINLY} and commas between columns."
            )
        return text
    if with_comma.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").all():
        if with_comma.str.contains(r",.*[.,]").any():
            return text.str.replace_all(",", "", literal=True)
        if not cells.decimal_comma_is_usual:
            raise cells.refuse(
                text.is_in(with_comma.implode()).fill_null(False),
                "a comma that may mark decimals or thousands",
                f"{PLAINLY}.",
            )
    grouped = text.str.contains(DOTS_FOR_THOUSANDS)
    ungrouped = pl.when(grouped).then(text.str.replace_all(".", "", literal=True)).otherwise(text)
    return pl.select(ungrouped.str.replace(",", ".", literal=True).alias(text.name)).to_series()
