"""The commands that lead up to a run. Each imports what it needs, so that --help stays quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from engine.errors import InputError
from sessions.demo import require_empty
from tui.options import Jobs, StudyPath, Workspace

LONG_IMPORT_RECORDS = 100_000_000
"""Before it imports so many, `check` says what that and the run will take."""


def sample(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    persons: Annotated[int, Option(metavar="N", help="How many persons.")] = 20_000,
    seed: Annotated[int, Option(metavar="S", min=0, help="Another seed gives another country.")] = 1,
    layout: Annotated[
        Literal["plain", "cbs", "paper"],
        Option(help="cbs: files as at Statistics Netherlands. paper: the embedding study's whole set-up."),
    ] = "plain",
    format: Annotated[
        Literal["parquet", "csv"] | None,
        Option(help="The format of the ties.  [default: parquet if plain, else csv]"),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Write a made-up country of any size, with its study.toml."""
    from engine.threads import claim_cores
    from tui.progress import showing

    cores = claim_cores(jobs)
    require_empty(folder)
    from sessions.sample import write_sample

    with showing(f"write {persons:,} persons") as progress:
        study = write_sample(
            folder, persons, seed=seed, layout=layout, format=format, jobs=cores, progress=progress
        )
    print(study)


def new(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Data files, or folders of them.")],
    out: Annotated[
        Path, Option("--out", "-o", metavar="STUDY", help="The study file to write; it must not exist.")
    ] = Path("study.toml"),
    outcome: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    focus: Annotated[str | None, Option(metavar="CLASS", help="The outcome's class to explain.")] = None,
) -> None:
    """Write a commented study file, guessing the role of each file and column."""
    from engine.threads import claim_cores

    if focus is not None and outcome is None:
        raise InputError("--focus names a class of the outcome, and there is none.", "add --outcome COLUMN.")
    claim_cores()
    from sessions.setup.guessing import guess
    from sessions.setup.outcomes import choose_outcome
    from sessions.setup.samples import files_under, sample_of
    from sessions.setup.writing import refuse_existing, save
    from tui.wizard.reports import print_draft

    refuse_existing(out)
    samples = [sample_of(path) for path in files_under(files)]
    for sample in samples:
        if sample.problem and sample.path in files:  # one that only lay in a folder is left out, with a note
            raise sample.problem
    draft = guess(samples)
    if outcome is not None:
        choose_outcome(draft, outcome, focus)
    save(draft, out)
    print_draft(draft, out)


def check(study: StudyPath, workspace: Workspace = None, jobs: Jobs = None) -> None:
    """Read the inputs; report links, losses, and the time, memory and disk that the run will need."""
    from engine.threads import claim_cores
    from sessions.study import Study
    from tui.progress import showing, watching

    cores = claim_cores(jobs)
    opened = Study(study, workspace, watching)
    from sessions.setup.embedding_names import embedding_names
    from sessions.setup.estimates import Estimate, estimate_study, planned
    from sessions.setup.fitting import NoRoom, refuse_unfit
    from sessions.setup.machine import remembered_speeds
    from sessions.setup.room import free_disk, idle_memory, room_at
    from sessions.setup.sizes import unread_records
    from tui.wizard.check_report import print_costs, print_embeddings, print_reading, print_verdict
    from tui.wizard.reports import say

    def estimate() -> Estimate:
        speeds = remembered_speeds(opened.workspace, cores, lambda: showing("time this computer"))
        return estimate_study(opened, speeds, cores)

    def print_judged() -> None:
        print_costs(estimate(), room_at(opened.workspace, written.limits), cores, judged=True)

    print_embeddings(first_names := embedding_names(opened))
    written, plan = planned(opened)
    if is_long := unread_records(written, plan) > LONG_IMPORT_RECORDS:
        print_judged()
    try:
        opened.run("network", jobs=cores)
    except NoRoom:  # the figures say what to ask for elsewhere
        if not is_long:
            print_judged()
        raise
    print_reading(opened.results())
    if (names := embedding_names(opened)) != first_names:
        print_embeddings(names, "Now that the ties are read, that is ")
    if not (found := estimate()).moments:
        say("Every step is up to date: there is nothing left to run.")
        return
    written, plan = planned(opened)
    print_costs(found, room := room_at(opened.workspace, written.limits), cores)
    refuse_unfit(written, plan, steps := list(plan.steps.values()), cores, memory=False)
    try:
        refuse_unfit(written, plan, steps, cores)
    except InputError:
        say("This computer cannot run it. The disk is large enough for a run with --cluster slurm.")
        raise
    print_verdict(found, room, idle_memory(), free_disk(opened.workspace))
