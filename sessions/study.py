"""A study: the one object behind the commands and the Python interface."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from engine.threads import claim_cores
from sessions.cluster.settings import Cluster, cluster_of
from sessions.journal import Journal, Listener, tell_of_waiting
from sessions.places import find_study, workspace_beside
from sessions.study_file import read_study

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from distributed import Client

    from sessions.exports.outcome import Request
    from sessions.persons_file import PersonsFile
    from sessions.provenance import Origin
    from sessions.steps import Plan
    from sessions.tables import Tables

Watcher = Callable[[], AbstractContextManager[Listener]]


@dataclass(frozen=True)
class Run:
    session: Path
    computed: list[str]
    """The names of the steps that had no current result."""


class Study:
    """Each method reads the study file and its inputs as they are at that moment.

    polars is imported only inside the methods, after its share of the cores is known.
    """

    def __init__(
        self,
        path: Path,
        workspace: Path | None = None,
        watcher: Watcher | None = None,
        *,
        must_run: bool = True,
    ) -> None:
        """Without `must_run` the study file may be wrong or gone, for each session has its own copy."""
        self.path = find_study(path) if must_run or path.is_dir() else path
        self.workspace = workspace or workspace_beside(self.path)
        self._watcher = watcher
        if must_run:
            read_study(self.path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}, workspace={str(self.workspace)!r})"

    def run(
        self,
        until: str | None = None,
        *,
        only: Sequence[str] = (),
        keep_going: bool = False,
        jobs: int | None = None,
        progress: bool = True,
        cluster: "str | PathLike[str] | Client | Cluster | None" = None,
        **cluster_options: object,
    ) -> Run:
        """Compute what is missing or stale: up to the stage `until`, and `only` for these steps or tables.

        `cluster` is "local", "slurm", a Dask scheduler's address or file, or a Dask client. Its options are
        those of the command line, such as `workers=8`.

        Raises InputError if the study or an input is refused, and StepsFailed if a step fails.
        """
        cores, on = claim_cores(jobs), cluster_of(cluster, **cluster_options)
        from sessions.planning import check_headers, make_plan
        from sessions.runner import Goal, Runner
        from sessions.session import begin_session, ran_last
        from sessions.store import Workspace

        study, text = read_study(self.path)
        workspace, goal = (
            Workspace(self.workspace, defer_large=True, study=self.path),
            Goal(until, [only] if isinstance(only, str) else only, keep_going),
        )
        replan = partial(make_plan, study, workspace)
        # A study that ran before has had its headers checked, which matters again only if there is work.
        plan = replan() if ran_last(workspace, text) else None
        if not (plan and all(step.result for step in plan.steps.values())):
            check_headers(study)
        goal.check(plan := plan or replan())
        watching = self._watcher() if self._watcher and progress else nullcontext()
        with watching as listener, workspace.held(tell_of_waiting(listener)):
            session = begin_session(plan, text, cores)
            journal = Journal(session, [listener] if listener else [])
            runner = Runner(study, plan, replan, goal, cores, session, journal)
            if on:
                runner.hire, runner.computes_here = on.hiring(study, self.path), on.kind == "local"
            return Run(session, runner.run())

    def plan(self) -> "Plan":
        """Return the steps, with the results that are current."""
        claim_cores()
        from sessions.planning import make_plan
        from sessions.store import Workspace

        return make_plan(read_study(self.path)[0], Workspace(self.workspace, study=self.path))

    def results(self) -> "Tables":
        """Return the result tables as polars frames."""
        plan = self.plan()
        from sessions.tables import Tables

        return Tables(plan.steps.values())

    def tables(self) -> list[str]:
        """Return the names of the tables that are up to date."""
        results = self.results()
        return [name for name in results.names if results.is_current(name)]

    def table(self, name: str, *, partial: bool = False) -> "pd.DataFrame":
        """Return a result table. One that is not up to date is refused; `partial` gives its current rows."""
        return self.results().scan(name, partial=partial).collect().to_pandas()

    def origin(self, table: str, session: int | None = None) -> "Origin":
        """Return the steps, settings, inputs and seed behind a table: the current one, or a session's."""
        claim_cores()
        from sessions.provenance import provenance

        return provenance(self, table, session)

    def graph(
        self,
        network: str | None = None,
        *,
        weighting: str = "count",
        layer: str = "combined",
        top: int | None = None,
    ) -> "nx.Graph":
        """Return a network's regions and their pairs, or the `top` heaviest, with `weighting` as weight."""
        results = self.results()
        from sessions.region_graph import region_graph

        return region_graph(results, network, weighting, layer, top)

    def persons(
        self,
        out: str | PathLike[str],
        *,
        outcome: str | None = None,
        embedding: str | None = None,
        network: str | None = None,
        columns: Sequence[str] = (),
        overwrite: bool = False,
        jobs: int | None = None,
    ) -> "PersonsFile":
        """Write each person's vectors and measures. The file is personal data, and must stay inside."""
        cores = claim_cores(jobs)
        from sessions.persons_file import write_persons

        return write_persons(
            self,
            Path(out),
            outcome=outcome,
            embedding=embedding,
            network=network,
            columns=columns,
            overwrite=overwrite,
            jobs=cores,
        )

    def export(
        self,
        folder: str | PathLike[str] | None,
        *,
        rules: str | None = None,
        tables: Sequence[str] = (),
        jobs: int | None = None,
    ) -> "Request":
        """Write a request to release these tables, or all that may leave. Without a folder, only check."""
        from sessions.exports.exporting import export

        return export(self, None if folder is None else Path(folder), rules=rules, tables=tables, jobs=jobs)

    def findings(self) -> list[str]:
        """Return what the current results say, in plain sentences."""
        results = self.results()
        from sessions.findings.summary import findings

        return [sentence for sentences in findings(results).values() for sentence in sentences]
