"""What the checks of one request work with: the study's results, the rules and the earlier requests."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from engine.disclosure.decision import decide
from engine.disclosure.rules import Rules
from engine.progress import Progress
from sessions.computing import compute
from sessions.exports.sheet import Sheet
from sessions.reruns import SECOND_BEST
from sessions.runner import Goal
from sessions.sections import StudyFile
from sessions.steps import Call, Output, Plan, Step
from sessions.tables import Tables

Found = TypeVar("Found")
Activity = Callable[[str], AbstractContextManager[Progress]]
"""Shows the progress of a step, given its name."""
TALLY = "tally.parquet"


def given(step: Step) -> Mapping[str, Any]:
    """Return the arguments of a step, so that the count reads just what the table was made from."""
    assert step.call is not None
    return step.call.arguments


def with_reruns(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the cells of outcomes under the names of their reruns too."""
    return pl.concat([cells, cells.with_columns(pl.col("outcome") + SECOND_BEST)])


@dataclass
class Desk:
    """The steps that count persons are stored like any other, but belong to no session or result table."""

    study: StudyFile
    plan: Plan
    rules: Rules
    earlier: pl.DataFrame
    cores: int
    activity: Activity
    hold: Callable[[], None]
    """Takes the workspace, before anything is written in it."""
    _found: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.plan.steps.values(), partial=True)

    def steps(self, table: str, *, finished: bool = True) -> list[Step]:
        """Return the steps that have given a table rows, or else all that could do so now."""
        steps = (step for step in self.plan.steps.values() if table in step.tables)
        return [step for step in steps if (step.result if finished else step.is_due)]

    def sheet(self, table: str, rows: pl.DataFrame | None = None) -> Sheet:
        return Sheet(table, self.tables[table] if rows is None else rows, self.rules)

    def once(self, work: Callable[["Desk"], Found]) -> Found:
        if work not in self._found:
            self._found[work] = work(self)
        found: Found = self._found[work]
        return found

    def decide(
        self, cells: pl.DataFrame, sums: pl.DataFrame | None = None, sides: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        return decide(cells, self.rules, sums, sides, self.earlier)

    def count(self, name: str, call: Call) -> Output:
        step = Plan(self.plan.workspace).add(f"count the persons behind {name}", call)
        self._compute(step)
        return step.output()

    def table_of(self, plan: Plan, table: str) -> pl.DataFrame:
        """Return a table of a plan other than the study's, after computing what it needs."""
        for step in Goal(only=[table]).steps(plan):
            self._compute(step)
        return Tables(plan.steps.values()).about(table)

    def _compute(self, step: Step) -> None:
        if not step.result:
            self.hold()
            with self.activity(step.name) as progress:
                compute(step, self.cores, progress)
