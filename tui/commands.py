"""The command line. Each command imports what it needs, so that --help stays quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sessions.demo import USUAL_FOLDER, copy_demo
from tui import export_commands, persons_command, report_command, session_commands, workspace_commands
from tui.app.launch import has_terminal, launch
from tui.cluster_commands import HIDDEN, with_cluster
from tui.embed_command import embed
from tui.options import AsCsv, AsJson, AsRows, Colours, Glyphs, Jobs, StudyPath, ThemeName, Workspace, form_of
from tui.run_command import run
from tui.setup_commands import check, new, sample

if TYPE_CHECKING:
    from sessions.cluster.settings import Cluster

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
@with_cluster
def open_workbench(
    study: StudyPath,
    workspace: Workspace = None,
    jobs: Jobs = None,
    glyphs: Glyphs = None,
    colours: Colours = None,
    theme: ThemeName = "dark",
    cluster: "Cluster | None" = None,
) -> None:
    """Open a study in the workbench, and follow its run if one is going."""
    launch(
        study,
        workspace,
        jobs,
        cluster=cluster.arguments() if cluster else (),
        glyphs=glyphs,
        colours=colours,
        theme=theme,
    )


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


app.command()(sample)
app.command()(new)
app.command()(check)
app.command()(with_cluster(run))


@app.command()
def show(
    study: StudyPath,
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="Leave it out to list the tables.")] = None,
    csv: AsCsv = False,
    json: AsJson = False,
    rows: AsRows = False,
    outcome: Annotated[str | None, Option(metavar="NAME", help="Only this outcome.")] = None,
    dimension: Annotated[
        int | None, Option(metavar="D", help="Only this dimension; charts default to the selected one.")
    ] = None,
    network: Annotated[str | None, Option(metavar="NAME", help="Only this network.")] = None,
    weighting: Annotated[str | None, Option(metavar="NAME", help="Only count, sci or dsci.")] = None,
    sort: Annotated[
        str | None, Option(metavar="COLUMN", help="Sort by this column; -COLUMN is downwards.")
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Of an unfinished table, print the rows that are current.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """List the result tables, or draw or print one."""
    from sessions.study import Study

    form = form_of(csv, json, rows, otherwise="rows" if partial else "chart")
    tables = Study(study, workspace).results()
    from tui.printing import print_catalogue, print_table

    if table is None:
        print_catalogue(tables, form)
        return
    asked = {"outcome": outcome, "dimension": dimension, "network": network, "weighting": weighting}
    only = {column: value for column, value in asked.items() if value is not None}
    print_table(tables, table, form, only, partial=partial, sort=sort)


@app.command()
def compare(
    scores: Annotated[
        Path, Argument(metavar="SCORES", help="A table with estimator, feature_set, fold and score.")
    ],
    paired: Annotated[bool, Option("--paired", help="Give the paired verdicts, not the contrasts.")] = False,
    csv: AsCsv = False,
    json: AsJson = False,
    rows: AsRows = False,
    jobs: Jobs = None,
) -> None:
    """Compare models from fold scores that were made elsewhere."""
    from engine.threads import claim_cores

    form, cores = form_of(csv, json, rows, otherwise="chart"), claim_cores(jobs)
    from sessions.comparing import compare_scores
    from sessions.tables import Tables
    from tui.printing import print_table

    name = "factor_verdicts" if paired else "contrasts"
    print_table(Tables.of({name: compare_scores(scores, paired=paired, cores=cores)}), name, form, {})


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


for command in (
    *persons_command.COMMANDS,
    embed,
    *session_commands.COMMANDS,
    *workspace_commands.COMMANDS,
    *export_commands.COMMANDS,
    *report_command.COMMANDS,
):
    app.command()(command)
for hidden in HIDDEN:
    app.command(hidden=True)(hidden)
