"""Runs the steps that have no current result, and journals what happens."""

import gc
import time
from collections.abc import Callable

from engine.errors import InputError
from sessions.failures import Failure, StepsFailed, debugging, failure_of
from sessions.journal import Journal
from sessions.steps import STAGES, Job, Plan, Step


def run_steps(plan: Plan, replan: Callable[[], Plan], until: str, cores: int, journal: Journal) -> list[str]:
    """Return the names of the steps computed. Refused input ends the run; a failure, only what needs it."""
    computed: list[str] = []
    failures: dict[str, Failure] = {}
    ending = "stopped"
    try:
        queue = _announced(plan, until, journal)
        while queue:
            step = queue.pop(0)
            if step.name in failures or not step.ready:
                continue
            if step.result:  # what it needs was computed again, and came out the same
                journal.write("step_reused", step=step.name, key=step.key)
            elif failure := _attempt(step, cores, journal):
                failures[step.name] = failure
                continue
            else:
                computed.append(step.name)
            if step.call and step.call.task.decides:
                queue = _announced(replan(), until, journal)
        ending = "failed" if failures else "done"
    except InputError:
        ending = "refused"
        raise
    finally:
        journal.write("run_ended", ending=ending, computed=len(computed))
    if failures:
        raise StepsFailed(failures)
    return computed


def _announced(plan: Plan, until: str, journal: Journal) -> list[Step]:
    """Journal the plan, and return its steps that are still to do."""
    steps = [step for step in plan.steps.values() if STAGES.index(step.stage) <= STAGES.index(until)]
    listing = [
        {"name": step.name, "stage": step.stage, "key": step.key if step.result else None} for step in steps
    ]
    journal.write("planned", steps=listing)
    return [step for step in steps if not step.result]


def _attempt(step: Step, cores: int, journal: Journal) -> Failure | None:
    journal.write("step_began", step=step.name, key=step.key)
    try:
        seconds = _compute(step, cores, journal)
    except Exception as error:
        failure = failure_of(error)
        journal.write("step_failed", step=step.name, key=step.key, **failure.details())
        if isinstance(error, InputError) or debugging():
            raise
        return failure
    journal.write("step_done", step=step.name, key=step.key, seconds=seconds)
    return None


def _compute(step: Step, cores: int, journal: Journal) -> float:
    import numpy  # noqa: F401  (loads BLAS, so that the limit below reaches it)
    from threadpoolctl import threadpool_limits

    assert step.call is not None
    workspace, began = step.workspace, time.perf_counter()
    with workspace.draft() as folder:
        with threadpool_limits(cores):
            step.call.task.function(Job(folder, cores, journal.progress_of(step.name)), **step.call.arguments)
        for file in step.files:
            if workspace.inputs.changed(file):
                raise InputError(f"{file} changed during the run.", "run again once it is fully written.")
        gc.collect(1)  # Windows cannot rename a folder with a file that is still mapped
        seconds = round(time.perf_counter() - began, 3)
        workspace.keep(folder, step.key, {**step.recipe, "seconds": seconds, "cores": cores})
    return seconds
