"""The one reader of tables, whatever their format: in blocks, with columns found by name."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from, listed
from engine.reading.layouts import POPNET_EDGES, is_graph, is_popnet
from engine.reading.text import SAVE_AS_TEXT, plain_name

ROW = "\0row"
"""The column that each block gains: the row number as an editor or spreadsheet shows it."""

BLOCK_BYTES = 1 << 24
BLOCK_ROWS, BLOCK_CELLS = 1 << 20, 1 << 24
SAMPLE_BLOCKS, SAMPLE_BLOCK_BYTES, SAMPLE_BLOCK_CELLS = 3, 1 << 22, 1 << 19
MOST_COLUMNS = 50_000
HEADER_WITHIN_LINES = 100

SPSS, STATA = {".sav", ".zsav"}, {".dta"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PICKLES = {".pkl", ".pickle", ".gpickle"}
USUAL_COLUMN = re.compile(
    r"(\w+[_ ])?(p?id|key|person|source|target|from|to|src|dst|ego|alter|node|type|relation|layer|weight)"
    r"([_ ]?[12ab])?|rinpersoons?"
)
NOTE = r"(?i)^(source|bron|notes?|opmerking|toelichting)\s*:|^[*#©].*\s|^```"
"""How a remark among or below the rows begins."""

Block = tuple[pl.DataFrame, float]
"""Some rows, and the share of the file read so far."""


@dataclass(frozen=True)
class Form:
    """What a file cannot tell about itself."""

    columns: Sequence[str] = ()
    """The names of the columns, if it has no header."""
    sheet: str | None = None
    """Which of its tables is meant, if it has several."""


@dataclass(frozen=True)
class BlockSize:
    bytes: int
    rows: int


@dataclass
class Tally:
    """The rows below a file's header, and those among them that hold no data."""

    read: int = 0
    empty: int = 0
    notes: int = 0
    headers: int = 0


def folded(name: str) -> str:
    """Return a column name without what people vary: letter case, and spaces or underscores."""
    name = unicodedata.normalize("NFC", name)
    return "_".join(name.lstrip("\ufeff").strip().strip('"').casefold().split())


def header_rank(cells: Iterable[str], expected: Iterable[str]) -> tuple[int, int]:
    """Return what speaks for a row as the header: the `expected` names in it, and its distinct cells."""
    filled = set(map(folded, cells)) - {""}
    return len(filled.intersection(map(folded, expected))), len(filled)


def trimmed(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().replace("", None)


class TableFile(ABC):
    """A file whose header has been read."""

    format: str
    """In words, for those who check how a file was understood."""
    header_is_certain = True
    decimal_comma_is_usual: bool | None = False
    """None where numbers in text could be written either way."""
    sheets: Sequence[str] = ()
    """The tables in a file that can hold several. `sheet` is this one."""
    sheet: str | None = None

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        if len(header) > MOST_COLUMNS:
            raise InputError(
                f"{path} has {len(header):,} columns; the limit is {MOST_COLUMNS:,}.",
                "save it with only the columns that the study needs.",
            )
        self.path, self.tally = path, Tally()
        self._header = list(header)
        self.columns = _numbered(header)
        self._places: dict[str, list[int]] = {}
        for at, names in enumerate(zip(header, self.columns, strict=True)):
            for name in set(map(folded, names)):
                self._places.setdefault(name, []).append(at)

    def position(self, name: str) -> int | None:
        """Return where the column `name` is: spelled exactly so, or else in another case or spacing."""
        alike = self._places.get(folded(name), [])
        places = [at for at in alike if self.columns[at] == name] or alike
        if len(places) > 1:
            raise InputError(
                f'{self.path} has {len(places)} columns named "{name}".',
                f"call them, from left to right, {listed(self.columns[at] for at in places)}.",
            )
        return places[0] if places else None

    def has(self, name: str) -> bool:
        return self.position(name) is not None

    def require(self, name: str, setting: str) -> int:
        """Return where the column is, or refuse, naming the `setting` that asked for it."""
        if (at := self.position(name)) is not None:
            return at
        raise self.lacks(name, setting, self.columns)

    def lacks(self, name: str, setting: str, known: Iterable[str]) -> InputError:
        problem = f'{self.path} has no column "{name}" ({setting}).'
        if self.header_is_certain:
            return InputError(problem, choose_from(name, known))
        # The first line may be a person's row, which must not be quoted.
        return InputError(
            problem,
            f"write the name from the file's header as {setting}. If it has none, give it one, or list its "
            'columns in the study as columns = ["...", "..."]. Columns are separated by commas, semicolons, '
            "tabs, bars or spaces.",
        )

    def value_labels(self, name: str) -> Mapping[str, str]:
        """Return the label of each code, where the file stores them. Blocks hold the codes."""
        return {}

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """Yield the named columns and `ROW`. Empty text is null; rows without data go into `tally`."""
        self.tally = Tally()
        wanted = {name: self.require(name, "a column name") for name in names}
        return self._blocks(
            wanted, BlockSize(BLOCK_BYTES, min(BLOCK_ROWS, BLOCK_CELLS // max(1, len(wanted))))
        )

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the named columns whole."""
        return self._together(list(self.blocks(names)))

    def opening(self) -> tuple[pl.DataFrame, float]:
        """Return a bounded number of first rows, and their share of the file: 1 only if they are all.

        Columns without a name are left out, since no study could name them.
        """
        wanted = {name: at for at, name in enumerate(self.columns) if name}
        size = BlockSize(SAMPLE_BLOCK_BYTES, SAMPLE_BLOCK_CELLS // max(1, len(wanted)))
        blocks = list(islice(self._blocks(wanted, size), SAMPLE_BLOCKS + 1)) if wanted else []
        return self._together(blocks), 1.0 if len(blocks) <= SAMPLE_BLOCKS else min(blocks[-1][1], 0.999)

    def _together(self, blocks: Sequence[Block]) -> pl.DataFrame:
        if not (frames := [frame for frame, _ in blocks if frame.height]):
            raise InputError(f"{self.path} has a header but no rows.", "check that the file is complete.")
        return pl.concat(frames, how="vertical_relaxed")

    def _judge_header(self, expected: Sequence[str]) -> None:
        """One name proves little, unless it is the key's: a survey in long form has names in its cells."""
        self.header_is_certain = (
            header_rank(self._header, expected)[0] > 1
            or any(folded(key) in self._places for key in expected[:1])
            or any(map(USUAL_COLUMN.fullmatch, self._places))
        )

    def _typed_block(self, stored: pl.DataFrame, wanted: Mapping[str, int], rows: pl.Series) -> pl.DataFrame:
        """Return cells that have types of their own as a block; `stored` names its columns by position."""
        frame = stored.select(pl.col(str(at)).alias(name) for name, at in wanted.items())
        frame = frame.with_columns(
            trimmed(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)),
            pl.col(pl.Float32, pl.Float64).fill_nan(None),
        )
        filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
        kept = frame.with_columns(rows.cast(pl.Int64).alias(ROW)).filter(filled)
        self.tally.read += frame.height
        self.tally.empty += frame.height - kept.height
        return kept

    @abstractmethod
    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]: ...


def open_table(path: Path, expected: Iterable[str], form: Form | None = None) -> TableFile:
    """Open a table. `expected` are the columns wanted, the key first.

    In text and in a sheet, the header is the row that holds most of them.
    """
    expected, form = list(expected), form or Form()
    path = path / POPNET_EDGES if (path / POPNET_EDGES).is_file() else path
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "check its path and rights.") from None
    suffix, unpacked = path.suffix.lower(), Path(plain_name(path)).suffix.lower()
    if unpacked in PICKLES:
        raise InputError(f"{path} is a pickle, which could run code when it is opened.", SAVE_AS_TEXT)
    if suffix != unpacked and unpacked in SPSS | STATA | WORKBOOKS | {".parquet"}:
        raise InputError(f"{path}: a {unpacked} file cannot be read while it is compressed.", "unpack it.")

    # Each format loads its library only when a file needs it.
    if suffix in WORKBOOKS:
        from engine.reading.workbooks import Sheet

        return Sheet(path, expected, form)
    if not (is_parquet or suffix in SPSS | STATA or is_graph(path) or is_popnet(path)):
        from engine.reading.delimited import DelimitedFile

        return DelimitedFile(path, expected, form.columns)
    if form.columns:
        raise InputError(
            f"{path} names its own columns.", "remove columns, which is for text with no header."
        )
    if is_graph(path):
        from engine.reading.graph_files import GraphFile

        return GraphFile(path, expected, form.sheet)
    if is_popnet(path):
        from engine.reading.popnet import PopnetTies

        return PopnetTies(path)
    if is_parquet:
        from engine.reading.parquet import ParquetFile

        return ParquetFile(path)
    from engine.reading.labelled import LabelledFile

    return LabelledFile(path)


def choose_sheet(path: Path, named: str | None, sheets: Sequence[str], with_key: Sequence[str]) -> str:
    """Return the sheet that the study names, or else the only one that has the key's column."""
    if named is not None:
        if named not in sheets:
            raise InputError(f'{path} has no sheet "{named}" with cells in it.', choose_from(named, sheets))
        return named
    if len(with_key) > 1:
        raise InputError(
            f"{path} has the columns in {len(with_key)} sheets: {listed(with_key)}.",
            f'name one in the study, as sheet = "{with_key[0]}", or save it as a file of its own.',
        )
    return (with_key or sheets)[0]


def _numbered(header: Sequence[str]) -> list[str]:
    """Return the names with numbers behind those that repeat: code_1, code_2."""
    times, seen, names = Counter(header), Counter[str](), []
    for name in header:
        while name and times[name] > 1:
            seen[name] += 1
            if f"{name}_{seen[name]}" not in times:
                break
        names.append(f"{name}_{seen[name]}" if seen[name] else name)
    return names
