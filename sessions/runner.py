"""Runs the steps that have no current result, and journals what happens."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

from engine.errors import InputError, choose_from
from engine.progress import Progress, part_of
from sessions.curves import Curves, extend
from sessions.failures import Failure, StepsFailed, debugging, failure_of
from sessions.journal import Journal
from sessions.pulse import Pulse
from sessions.session import listing, record_steps
from sessions.steps import STAGES, Job, Plan, Step


@dataclass(frozen=True)
class Goal:
    """What to run: the stages up to `until`, and of those only what the named steps or tables need."""

    until: str | None = None
    only: Sequence[str] = ()
    keep_going: bool = False
    """Whether refused input holds up only the steps that need it, as a failure does."""

    def check(self, plan: Plan) -> None:
        if self.until is not None and self.until not in STAGES:
            raise InputError(f'There is no stage "{self.until}".', choose_from(self.until, STAGES))
        known = [name for step in plan.steps.values() for name in self._names(step)]
        for name in self.only:
            if name not in known:
                raise InputError(f'This study has no step or table "{name}".', choose_from(name, known))

    def steps(self, plan: Plan) -> list[Step]:
        stages, wanted = STAGES[: STAGES.index(self.until or STAGES[-1]) + 1], set[Step]()
        for step in reversed(plan.steps.values()):
            if step in wanted or not self.only or any(name in self.only for name in self._names(step)):
                wanted.update([step, *step.needs])
        return [step for step in plan.steps.values() if step in wanted and step.stage in stages]

    @staticmethod
    def _names(step: Step) -> list[str]:
        return [*step.tables, step.name] if step.call else [*step.tables]


@dataclass
class Runner:
    """Refused input ends the run; a step that fails holds up only the steps that need it."""

    plan: Plan
    replan: Callable[[], Plan]
    goal: Goal
    cores: int
    session: Path
    journal: Journal
    _refusal: InputError | None = None
    _computed: list[str] = field(default_factory=list)
    _failures: dict[str, Failure] = field(default_factory=dict)

    def run(self) -> list[str]:
        """Return the names of the steps computed."""
        ending = "stopped"
        try:
            with Pulse(self.session) as pulse:
                self._work(pulse)
            if self._refusal:
                raise self._refusal
            ending = "failed" if self._failures else "done"
        except InputError:
            ending = "refused"
            raise
        finally:
            record_steps(self.session, self.plan)
            self.journal.write("run_ended", ending=ending, computed=len(self._computed))
        if self._failures:
            raise StepsFailed(self._failures)
        return self._computed

    def _work(self, pulse: Pulse) -> None:
        queue = self._announced()
        while queue:
            step = queue.pop(0)
            if step.name in self._failures or not step.is_due:
                continue
            pulse.check()
            if not step.ready:
                self._fingerprint(step, pulse)
            if step.result:  # what it needs was computed again, and came out the same
                self.journal.write("step_reused", step=step.name, key=step.key)
            else:
                self._attempt(step, pulse)
            if step.result and step.call and step.call.task.decides:
                self.plan = self.replan()
                queue = self._announced()

    def _announced(self) -> list[Step]:
        """Journal the plan, and return its steps that are still to do."""
        steps = self.goal.steps(self.plan)
        self.journal.write("planned", steps=listing(steps))
        return [step for step in steps if not step.result]

    def _fingerprint(self, step: Step, pulse: Pulse) -> None:
        self.journal.write("fingerprinting", step=step.name)
        sizes, progress = [file.stat().st_size for file in step.files], self._progress(step, pulse, Curves())
        for file, (start, end) in zip(step.files, pairwise(accumulate(sizes, initial=0)), strict=True):
            step.workspace.inputs.of(file, part_of(progress, start / sum(sizes), end / sum(sizes)))

    def _progress(self, step: Step, pulse: Pulse, curves: Curves) -> Progress:
        report = self.journal.progress_of(step.name)

        def progress(done: float, total: float, /, **measures: float) -> None:
            pulse.check()
            extend(curves, done / (total or 1), measures)
            report(done, total, **measures)

        return progress

    def _attempt(self, step: Step, pulse: Pulse) -> None:
        self.journal.write("step_began", step=step.name, key=step.key)
        try:
            seconds = self._compute(step, pulse)
        except Exception as error:
            self._failures[step.name] = failure = failure_of(error)
            self.journal.write("step_failed", step=step.name, key=step.key, **failure.details())
            if isinstance(error, InputError) and self.goal.keep_going:
                self._refusal = self._refusal or error
            elif isinstance(error, InputError) or debugging():
                raise
        else:
            self._computed.append(step.name)
            self.journal.write("step_done", step=step.name, key=step.key, seconds=seconds)

    def _compute(self, step: Step, pulse: Pulse) -> float:
        import numpy  # noqa: F401  (loads BLAS, so that the limit below reaches it)
        from threadpoolctl import threadpool_limits

        assert step.call is not None
        workspace, began = step.workspace, time.perf_counter()
        progress = self._progress(step, pulse, curves := Curves())
        with workspace.draft() as folder:
            with threadpool_limits(self.cores):
                step.call.task.function(Job(folder, self.cores, progress), **step.call.arguments)
            for file in step.files:
                if workspace.inputs.changed(file):
                    raise InputError(f"{file} changed during the run.", "run again once it is fully written.")
            gc.collect(1)  # Windows cannot rename a folder with a file that is still mapped
            seconds = round(time.perf_counter() - began, 3)
            workspace.keep(folder, step.key, {**step.recipe, "seconds": seconds, "cores": self.cores}, curves)
        return seconds
