"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="The study file, or a folder with a study.toml.")]
Workspace = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where results are kept.  [default: NAME.tiescope beside the study]"),
]
Jobs = Annotated[
    int | None, Option(metavar="N", help="The most cores to use.  [default: all that are allowed]")
]
