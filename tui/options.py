"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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
    Literal["unicode", "cp437", "ascii"] | None,
    Option(envvar="TIESCOPE_GLYPHS", help="What the terminal can draw.  [default: guessed]"),
]
Colours = Annotated[
    Literal["true", "256", "16", "none"] | None,
    Option("--colors", envvar="TIESCOPE_COLORS", help="How many colours it has.  [default: guessed]"),
]
ThemeName = Annotated[
    Literal["dark", "light"], Option("--theme", envvar="TIESCOPE_THEME", help="For the workbench.")
]
