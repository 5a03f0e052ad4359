"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from engine.errors import InputError
from tui.app.launch import ColourDepth, GlyphSet, Theme

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="The study file, or a folder with a study.toml.")]
Workspace = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where results are kept.  [default: NAME.tiescope beside the study]"),
]
Jobs = Annotated[
    int | None, Option(metavar="N", help="The most cores to use.  [default: all that are allowed]")
]
AsCsv = Annotated[bool, Option("--csv", help="Print all rows as CSV.")]
AsJson = Annotated[bool, Option("--json", help="Print all rows as JSON.")]
AsRows = Annotated[bool, Option("--rows", help="Print the rows, not the chart.")]

Glyphs = Annotated[
    GlyphSet | None,
    Option(envvar="TIESCOPE_GLYPHS", help="What the terminal can draw.  [default: guessed]"),
]
Colours = Annotated[
    ColourDepth | None,
    Option("--colors", envvar="TIESCOPE_COLORS", help="How many colours it has.  [default: guessed]"),
]
ThemeName = Annotated[Theme, Option("--theme", envvar="TIESCOPE_THEME", help="For the workbench.")]

Form = Literal["chart", "rows", "csv", "json"]


def form_of(csv: bool, json: bool, rows: bool = False, *, otherwise: Form) -> Form:
    given: dict[Form, bool] = {"csv": csv, "json": json, "rows": rows}
    asked = [form for form in given if given[form]]
    if len(asked) > 1:
        raise InputError(f"--{asked[0]} and --{asked[1]} exclude each other.", "choose one.")
    return asked[0] if asked else otherwise
