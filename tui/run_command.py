"""The command that runs a study. It imports what it needs when called, so that --help stays quick."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from tui.options import Jobs, StudyPath, Workspace

if TYPE_CHECKING:
    from sessions.cluster.settings import Cluster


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
    cluster: "Cluster | None" = None,
) -> None:
    """Run what is missing or stale, then print the findings."""
    from sessions.study import Study
    from tui.progress import watching
    from tui.run_summary import RunSummary

    opened, summary = Study(study, workspace, watching), RunSummary()
    opened.run(until, only=only or (), keep_going=keep_going, jobs=jobs, cluster=cluster)
    summary.print(opened)
