"""Runs the steps that have no current result, and journals what happens."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

from engine.errors import InputError, choose_from
from engine.progress import part_of
from sessions.cleaning import drop_unwanted_checkpoints
from sessions.eviction import Evictor, first_to_compute, running_order
from sessions.failures import Failure, StepsFailed, debugging, failure_of
from sessions.journal import Journal
from sessions.lease import Busy
from sessions.pulse import Pulse
from sessions.session import flush_session, listing, record_finished, record_inputs, record_steps
from sessions.steps import STAGES, Plan, Step
from sessions.store import Damaged


@dataclass(frozen=True)
class Goal:
    """What to run: the stages up to `until`, and of those only what the named steps or tables need."""

    until: str | None = None
    only: Collection[str] = ()
    keep_going: bool = False
    """Whether refused input holds up only the steps that need it, as a failure does."""
    keeps_named: bool = True
    """Whether a step that `only` names gets its evicted files back, and keeps them."""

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
    failures: dict[str, Failure] = field(default_factory=dict)
    _refusal: InputError | None = None
    _computed: list[str] = field(default_factory=list)
    _damage: set[str] = field(default_factory=set)
    _has_work: bool = False
    _evictor: Evictor = field(init=False)

    def run(self) -> list[str]:
        """Return the names of the steps computed."""
        ending, why = "stopped", dict[str, str]()
        try:
            with Pulse(self.session) as pulse:
                self._work(pulse)
            if self._refusal:
                raise self._refusal
            if self._has_work:  # an input that changed after its step would leave the tables out of date
                for file in self.plan.workspace.inputs.seen:
                    self.plan.workspace.inputs.confirm(file)
            if not self.failures:
                drop_unwanted_checkpoints(self.plan)
            ending = "failed" if self.failures else "done"
        except Exception as error:
            ending = "refused" if isinstance(error, InputError) else "failed"
            if (failure := failure_of(error)) not in self.failures.values():  # no step's event tells of it
                why["problem"] = failure.seen_from(self.plan.workspace.inputs.study_folder).problem
            raise
        finally:
            self._end(ending, **why)
        if self.failures:
            raise StepsFailed(self.failures)
        return self._computed

    def _end(self, ending: str, **why: str) -> None:
        try:
            if self._has_work:
                record_steps(self.session, self.plan)
            self.journal.write("run_ended", ending=ending, computed=len(self._computed), **why)
        except OSError:
            if ending == "done":  # or else it would hide why the run ended
                raise

    def _work(self, pulse: Pulse) -> None:
        queue = self._announced()
        if queue:
            self._has_work = True
            flush_session(self.session)
        while queue:
            step = queue.popleft()
            if step.name in self.failures or not step.is_due:
                continue
            pulse.check()
            if not step.ready:
                self._fingerprint(step, pulse)
            is_replanned = False
            if not self._evictor.is_wanting(step):  # what it needs was computed again, and came out the same
                record_finished(self.session, step)
                self.journal.write("step_reused", step=step.name, key=step.key)
            elif (step := first_to_compute(step)).name not in self.failures:
                was_evicted = bool(step.result)  # it may come back with other contents
                is_replanned = self._attempt(step, pulse) or was_evicted
            if is_replanned or (step.result and step.call and step.call.task.decides):
                self.plan = self.replan()
                record_steps(self.session, self.plan)
                queue = self._announced()
            for freed in self._evictor.evict():
                self.journal.write("evicted", step=freed.name)

    def _announced(self) -> deque[Step]:
        """Journal the plan, and return its steps that are still to do."""
        steps = self.goal.steps(self.plan)
        self._evictor = Evictor(self.plan, self.goal.only if self.goal.keeps_named else ())
        self.journal.write("planned", steps=listing(steps))
        return deque(filter(self._evictor.is_wanting, running_order(steps)))

    def _fingerprint(self, step: Step, pulse: Pulse) -> None:
        self.journal.write("fingerprinting", step=step.name)
        sizes, report = [file.stat().st_size for file in step.files], self.journal.progress_of(step.name)

        def progress(done: float, total: float, /, **measures: float) -> None:
            pulse.check()
            report(done, total)

        for file, (start, end) in zip(step.files, pairwise(accumulate(sizes, initial=0)), strict=True):
            step.workspace.inputs.of(file, part_of(progress, start / sum(sizes), end / sum(sizes)))
        record_inputs(self.session, step.workspace)

    def _attempt(self, step: Step, pulse: Pulse) -> bool:
        """Compute a step or note its failure. Return whether an earlier result must be computed again."""
        self.journal.write("step_began", step=step.name, key=step.key)
        try:
            with self.journal.compiling_in(step.name):
                seconds = self._compute(step, pulse)
        except (KeyboardInterrupt, Busy):
            raise
        except BaseException as error:  # a panic in polars is no Exception
            if isinstance(error, Damaged) and error.problem not in self._damage:
                self._damage.add(error.problem)
                self.journal.write("damage_found", step=step.name)
                return True
            self.failures[step.name] = failure = failure_of(error)
            details = failure.seen_from(step.workspace.inputs.study_folder).details()
            self.journal.write("step_failed", step=step.name, key=step.key, **details)
            if isinstance(error, InputError) and self.goal.keep_going:
                self._refusal = self._refusal or error
            elif isinstance(error, InputError) or debugging():
                raise
        else:
            self._computed.append(step.name)
            record_finished(self.session, step)
            self.journal.write("step_done", step=step.name, key=step.key, seconds=seconds)
        return False

    def _compute(self, step: Step, pulse: Pulse) -> float:
        from sessions.computing import compute  # here, for a run with nothing to do needs no numpy

        return compute(
            step,
            self.cores,
            self.journal.progress_of(step.name),
            session=self.session.name,
            may_stop=pulse.check,
            resumed=lambda seconds: self.journal.write("step_resumed", step=step.name, seconds=seconds),
        )
