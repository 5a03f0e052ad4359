"""Runs the steps that have no current result, and journals what happens."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError, choose_from
from engine.progress import part_of
from sessions.cleaning import drop_unwanted_checkpoints
from sessions.eviction import Evictor, first_to_compute, keep_named, running_order
from sessions.failures import Failure, Interrupted, StepsFailed, debugging, failure_of, for_the_record
from sessions.journal import Journal
from sessions.lease import Busy
from sessions.pulse import Pulse
from sessions.sections import StudyFile
from sessions.session import flush_session, listing, record_finished, record_inputs, record_steps
from sessions.step_queue import StepQueue
from sessions.steps import STAGES, Plan, Step
from sessions.store import Damaged
from sessions.workers import Hiring, Outcome, Sitting, ThisProcess, Workers

if TYPE_CHECKING:
    from sessions.admission import Admission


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

    study: StudyFile
    plan: Plan
    replan: Callable[[], Plan]
    goal: Goal
    cores: int
    session: Path
    journal: Journal
    hire: Hiring = ThisProcess.hired
    computes_here: bool = True
    """Whether the steps take this machine's memory."""
    failures: dict[str, Failure] = field(default_factory=dict)
    _refusal: InputError | None = None
    _computed: list[str] = field(default_factory=list)
    _damage: set[tuple[str, str]] = field(default_factory=set)
    _queue: StepQueue = field(default_factory=StepQueue)
    _coming_back: set[str] = field(default_factory=set)
    _has_work: bool = False
    _evictor: Evictor = field(init=False)
    _admission: "Admission" = field(init=False)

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
            if failure_of(error) not in self.failures.values():  # no step's event tells of it
                failure = for_the_record(error, self.plan.workspace.inputs.study_folder)
                why = {"problem": failure.problem, "fix": failure.fix}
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
        self._announce()
        if not self._queue:
            return
        from sessions.admission import Admission  # here, for a run with nothing to do needs no estimates

        self._has_work = True
        self._admission = Admission(
            self.study, self.cores, self._queue, self.failures, on_this_machine=self.computes_here
        )
        self._admission.follow(self.plan, self.goal.steps(self.plan))
        flush_session(self.session)
        self._evict()  # what a killed run has left, or a larger allowance
        sitting = Sitting(self.session, self.journal, self.cores, pulse.check)
        with self.hire(sitting, lambda: self.plan) as workers:
            while self._queue:
                if not self._advance(workers, pulse) and (
                    ended := workers.next_ended(self._admission.startable())
                ):
                    self._take(*ended)

    def _advance(self, workers: Workers, pulse: Pulse) -> bool:
        """Start the next step, or find that it needs no worker. Return False if the run must wait."""
        queue = self._queue
        if (queue.running and not workers.has_room()) or not (step := next(queue.unblocked(), None)):
            return False
        if step.name in self.failures or not step.is_due:
            queue.drop(step)
            return True
        pulse.check()
        if not step.ready:
            self._fingerprint(step, pulse)
        if not self._evictor.is_wanting(step):  # what it needs was computed again, and came out the same
            queue.drop(step)
            record_finished(self.session, step)
            self.journal.write("step_reused", step=step.name, key=step.key)
            self._go_on_from(step)
        elif (first := first_to_compute(step)).name in self.failures:
            queue.drop(step)
        elif queue.collides(first):
            queue.put_off(step)
        else:
            self._admission.refuse_unfit(first)  # before a job is asked for, which may be queued for hours
            if not (workers.has_room() and self._admission.admits(first)):
                return False  # no later step overtakes it, or embeddings would pile up unscored
            self._start(first, workers)
        return True

    def _start(self, step: Step, workers: Workers) -> None:
        if step.result:
            self._coming_back.add(step.name)
        self.journal.write("step_began", step=step.name, key=step.key)
        self._queue.begin(step)
        workers.start(step)

    def _take(self, step: Step, outcome: Outcome) -> None:
        is_to_repeat = self._settle(step, outcome)
        self._queue.end(step)
        was_evicted = step.name in self._coming_back  # it may have come back with other contents
        self._coming_back.discard(step.name)
        self._go_on_from(step, must_replan=is_to_repeat or was_evicted)

    def _go_on_from(self, step: Step, *, must_replan: bool = False) -> None:
        if must_replan or (step.result and step.call and step.call.task.decides):
            self.plan = self.replan()
            record_steps(self.session, self.plan)
            self._announce()
            self._admission.follow(self.plan, self.goal.steps(self.plan))
        self._evict()

    def _evict(self) -> None:
        for freed in self._evictor.evict():
            self.journal.write("evicted", step=freed.name)

    def _announce(self) -> None:
        """Journal the plan, and queue its steps that are still to do."""
        steps = self.goal.steps(self.plan)
        if self.goal.keeps_named:
            keep_named(self.plan, self.goal.only)
        self._evictor = Evictor(self.plan)
        self.journal.write("planned", steps=listing(steps))
        self._queue.refill(filter(self._evictor.is_wanting, running_order(steps)))

    def _fingerprint(self, step: Step, pulse: Pulse) -> None:
        self.journal.write("fingerprinting", step=step.name)
        sizes, report = [file.stat().st_size for file in step.files], self.journal.progress_of(step.name)

        def progress(done: float, total: float, /, **measures: float) -> None:
            pulse.check()
            report(done, total)

        for file, (start, end) in zip(step.files, pairwise(accumulate(sizes, initial=0)), strict=True):
            step.workspace.inputs.of(file, part_of(progress, start / sum(sizes), end / sum(sizes)))
        record_inputs(self.session, step.workspace)
        self._admission.judge_again()  # a step that might have been up to date may now have work

    def _settle(self, step: Step, outcome: Outcome) -> bool:
        """Note how a step ended. Return whether it, or a result that it reads, must be computed again."""
        try:
            seconds = outcome()
        except (KeyboardInterrupt, Busy):
            raise
        except Interrupted as error:
            self.journal.write("step_interrupted", step=step.name, problem=error.failure.problem)
            return True
        except BaseException as error:  # a panic in polars is no Exception
            if isinstance(error, Damaged) and (step.name, error.problem) not in self._damage:
                self._damage.add((step.name, error.problem))
                self.journal.write("damage_found", step=step.name)
                return True
            self.failures[step.name] = failure_of(error)
            details = for_the_record(error, step.workspace.inputs.study_folder).details()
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
