"""Holding a run to its memory and disk: it is refused if one step at a time does not fit, or steps wait."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence

from sessions.failures import Failure
from sessions.sections import StudyFile
from sessions.setup.fitting import NoRoom, refuse_unfit
from sessions.setup.side_by_side import SideBySide
from sessions.stages.networks import import_ties
from sessions.step_queue import StepQueue
from sessions.steps import Plan, Step


class Admission:
    """It sees the run's `queue` and `failures` as they change."""

    def __init__(
        self,
        study: StudyFile,
        cores: int,
        queue: StepQueue,
        failures: Mapping[str, Failure],
        *,
        on_this_machine: bool,
    ) -> None:
        self._study, self._cores, self._on_this_machine = study, cores, on_this_machine
        self._queue, self._failures = queue, failures
        self._judged_at: tuple[bool, bool] | None = None
        """Whether any inputs, and whether ties, were still to be read."""
        self._failures_judged = 0
        self._side_by_side: SideBySide | None = None
        self._told: set[str] = set()

    def follow(self, plan: Plan, steps: Sequence[Step]) -> None:
        """Take a new plan, and those of its steps that the run is asked for."""
        self._plan, self._steps, self._side_by_side = plan, steps, None

    def judge_again(self) -> None:
        self._judged_at = None

    def refuse_unfit(self, next_step: Step) -> None:
        """Judge the run before its first step, after its last import, and after the network stage.

        And after a failure, which may keep embeddings from being scored, and so from being removed.
        """
        reading = [step.call.task for step in self._queue.waiting if step.call and step.stage == "network"]
        point, failures = (bool(reading), import_ties in reading), self._failures
        if point == self._judged_at and not (next_step.bulky and len(failures) > self._failures_judged):
            return
        self._judged_at, self._failures_judged, self._side_by_side = point, len(failures), None
        try:
            refuse_unfit(
                self._study, self._plan, self._not_held_up(), self._cores, memory=self._on_this_machine
            )
        except NoRoom as error:
            if not failures:
                raise
            name, failure = next(iter(failures.items()))
            raise NoRoom(
                f'{error.problem} Before that, the step "{name}" failed: {failure.problem}',
                f"{failure.fix} If the run does not fit even then, {error.fix}",
            ) from None

    def admits(self, step: Step) -> bool:
        """Return whether a step fits beside those that are running."""
        shortage = self._shortage(step, self._queue.running.values())
        if shortage and shortage not in self._told:
            self._told.add(shortage)
            logging.getLogger("tiescope").warning("Note: some steps take turns, for lack of %s.", shortage)
        return not shortage

    def startable(self) -> Iterator[Step]:
        """Yield the steps that would start now if there were workers for them."""
        beside = list(self._queue.running.values())
        for step in self._queue.unblocked():
            if self._shortage(step, beside):
                return
            beside.append(step)
            yield step

    def _shortage(self, step: Step, running: Collection[Step]) -> str | None:
        if not running:
            return None
        self._side_by_side = self._side_by_side or SideBySide(
            self._study, self._plan, self._not_held_up(), self._cores, on_this_machine=self._on_this_machine
        )
        return self._side_by_side.shortage(step, running)

    def _not_held_up(self) -> list[Step]:
        """Return the steps without those that have failed, or wait for one that has."""
        held_up = set[Step]()
        for step in self._steps:
            if step.name in self._failures or not (held_up.isdisjoint(step.needs) or step.result):
                held_up.add(step)
        return [step for step in self._steps if step not in held_up]
