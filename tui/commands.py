"""The command line. Each command imports what it needs, so that --help stays quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from engine.embedding.settings import DeepWalk
from engine.errors import InputError
from sessions.demo import USUAL_FOLDER, copy_demo, require_empty
from tui.app.launch import has_terminal, launch
from tui.options import Colours, Glyphs, Jobs, StudyPath, ThemeName, Workspace
from tui.setup_commands import check, new

if TYPE_CHECKING:
    from tui.printing import Form

DEFAULT = DeepWalk()

app = typer.Typer(
    name="tiescope",
    help="Does a person's place in the network predict an outcome, and through which ties?",
    epilog="With no command it opens the workbench. To see it work, start with: tiescope demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tiescope {version('tiescope')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    glyphs: Glyphs = None,
    colours: Colours = None,
    theme: ThemeName = "dark",
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if context.invoked_subcommand is None:
        if has_terminal():
            launch(None, glyphs=glyphs, colours=colours, theme=theme)
        print(context.get_help())


@app.command("open")
def open_workbench(
    study: StudyPath,
    workspace: Workspace = None,
    jobs: Jobs = None,
    glyphs: Glyphs = None,
    colours: Colours = None,
    theme: ThemeName = "dark",
) -> None:
    """Open a study in the workbench, and follow its run if one is going."""
    launch(study, workspace, jobs, glyphs=glyphs, colours=colours, theme=theme)


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it.")] = USUAL_FOLDER,
    headless: Annotated[
        bool, Option("--headless", help="Print the findings; do not open the workbench.")
    ] = False,
    workspace: Workspace = None,
    jobs: Jobs = None,
    glyphs: Glyphs = None,
    colours: Colours = None,
    theme: ThemeName = "dark",
) -> None:
    """Copy a small made-up country to DIR and run its study."""
    study = copy_demo(folder)
    if has_terminal() and not headless:
        launch(study, workspace, jobs, run=True, glyphs=glyphs, colours=colours, theme=theme)
    print(f"Running {study}, a study of a made-up country.", file=sys.stderr)
    run(study, workspace=workspace, jobs=jobs)


app.command()(new)
app.command()(check)


@app.command()
def sample(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    persons: Annotated[int, Option(metavar="N", help="How many persons.")] = 20_000,
    seed: Annotated[int, Option(metavar="S", min=0, help="Another seed gives another country.")] = 1,
    format: Annotated[Literal["parquet", "csv"], Option(help="The format of the ties.")] = "parquet",
    jobs: Jobs = None,
) -> None:
    """Write a made-up country of any size, with its study.toml."""
    from engine.threads import claim_cores
    from tui.progress import showing

    cores = claim_cores(jobs)
    require_empty(folder)
    from sessions.sample import write_sample

    with showing(f"write {persons:,} persons") as progress:
        study = write_sample(folder, persons, seed=seed, format=format, jobs=cores, progress=progress)
    print(study)


@app.command()
def run(
    study: StudyPath,
    until: Annotated[
        str | None,
        Option(
            metavar="STAGE",
            help="Stop after: network, embed, dine, predict, shap, utility, regions, connectivity "
            "or communities.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Run only what this table or step needs; may be repeated."),
    ] = None,
    keep_going: Annotated[
        bool, Option("--keep-going", help="If a file is refused, still run the steps that do not need it.")
    ] = False,
    workspace: Workspace = None,
    jobs: Jobs = None,
) -> None:
    """Run what is missing or stale, then print the findings."""
    from sessions.study import Study
    from tui.progress import watching

    opened = Study(study, workspace, watching)
    opened.run(until, only=only or (), keep_going=keep_going, jobs=jobs)
    from tui.printing import print_summary

    print_summary(opened.results())


@app.command()
def show(
    study: StudyPath,
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="Leave it out to list the tables.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print all rows as CSV.")] = False,
    json: Annotated[bool, Option("--json", help="Print all rows as JSON.")] = False,
    rows: Annotated[bool, Option("--rows", help="Print the rows, not the chart.")] = False,
    outcome: Annotated[str | None, Option(metavar="NAME", help="Only this outcome.")] = None,
    dimension: Annotated[
        int | None, Option(metavar="D", help="Only this dimension; charts default to the selected one.")
    ] = None,
    network: Annotated[str | None, Option(metavar="NAME", help="Only this network.")] = None,
    weighting: Annotated[str | None, Option(metavar="NAME", help="Only count, sci or dsci.")] = None,
    partial: Annotated[
        bool, Option("--partial", help="Of an unfinished table, print the rows that are current.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """List the result tables, or draw or print one."""
    from sessions.study import Study

    if csv + json + rows > 1:
        raise InputError("--csv, --json and --rows exclude each other.", "choose one.")
    tables = Study(study, workspace).results()
    from tui.printing import print_catalogue, print_table

    form: Form = "csv" if csv else "json" if json else "rows" if rows or partial else "chart"
    if table is None:
        print_catalogue(tables, form)
        return
    asked = {"outcome": outcome, "dimension": dimension, "network": network, "weighting": weighting}
    only = {column: value for column, value in asked.items() if value is not None}
    print_table(tables, table, form, only, partial=partial)


@app.command()
def graph(
    study: StudyPath,
    out: Annotated[Path, Option("--out", "-o", metavar="OUT", help="A .graphml or .gexf file.")],
    network: Annotated[str | None, Option(metavar="NAME", help="Needed if the study has several.")] = None,
    weighting: Annotated[
        str, Option(metavar="NAME", help="The weight of an edge: count, sci or dsci.")
    ] = "count",
    layer: Annotated[str, Option(metavar="NAME", help="One layer, or all together.")] = "combined",
    top: Annotated[int | None, Option(metavar="N", help="Keep only the N heaviest pairs.")] = None,
    workspace: Workspace = None,
) -> None:
    """Write a network of regions for Gephi, igraph or networkx."""
    from sessions.region_graph import check_graph_path, write_graph
    from sessions.study import Study

    check_graph_path(out)
    regions = Study(study, workspace).graph(network, weighting=weighting, layer=layer, top=top)
    write_graph(regions, out)
    print(f"Wrote {len(regions):,} regions and {regions.size():,} pairs to {out}, with no disclosure check.")


@app.command()
def embed(
    ties: Annotated[list[Path], Argument(metavar="TIES...", help="CSV or Parquet files of ties.")],
    out: Annotated[
        Path,
        Option(
            "--out", "-o", metavar="OUT", help="A .parquet or .csv file, or gensim's .kv, .bin, .txt or .vec."
        ),
    ],
    source: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="One end of a tie; repeat it for a key of several columns.  [default: source]",
        ),
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The other end.  [default: target]")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="How to embed.")] = "deepwalk",
    dimension: Annotated[int, Option(metavar="N", help="The width of a vector.")] = DEFAULT.dimension,
    num_walks: Annotated[
        int, Option(metavar="N", help="Walks from each person in each epoch.")
    ] = DEFAULT.num_walks,
    walk_length: Annotated[int, Option(metavar="N", help="Persons in a walk.")] = DEFAULT.walk_length,
    window_size: Annotated[
        int, Option(metavar="N", help="The farthest pair in a walk.")
    ] = DEFAULT.window_size,
    epochs: Annotated[int, Option(metavar="N", help="Rounds of fresh walks.")] = DEFAULT.epochs,
    negatives: Annotated[
        int, Option(metavar="N", help="Negative samples for each pair.")
    ] = DEFAULT.negatives,
    learning_rate: Annotated[
        float, Option(metavar="X", help="The rate at the start.")
    ] = DEFAULT.learning_rate,
    downsample: Annotated[
        float, Option(metavar="X", help="Threshold for skipping hubs; 0 is off.")
    ] = DEFAULT.downsample,
    backend: Annotated[
        str, Option(metavar="NAME", help="numba, or gensim (slow, and never twice the same).")
    ] = DEFAULT.backend,
    dine: Annotated[bool, Option("--dine", help="Transform the vectors with DINE.")] = False,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same vectors.")] = 1,
    jobs: Jobs = None,
) -> None:
    """Embed one network, with no study."""
    given = locals()
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from engine.reading.ties import TieColumns
    from sessions.one_embedding import Request, embed_to_file, settings_of
    from tui.progress import showing

    settings = settings_of({name: given[name] for name in ("method", *vars(DEFAULT))}, seed)
    columns = TieColumns(source or ["source"], target or ["target"])
    persons = embed_to_file(ties, columns, out, Request(settings, seed, dine, cores, showing))
    print(f"Wrote {persons:,} vectors of {dimension} dimensions to {out}.")
