"""Computing a session again from its inputs, with none of its stored results, and comparing step by step."""

import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from engine.errors import InputError, listed
from engine.threads import allowed_cores
from sessions.closeness import TOLERANCE, are_close
from sessions.digests import digest_of, read_json
from sessions.failures import Failure, StepsFailed
from sessions.journal import Journal, tell_of_waiting
from sessions.planning import check_headers, make_plan
from sessions.processor import this_machine
from sessions.provenance import settings_in
from sessions.runner import Goal, Runner
from sessions.session import (
    ALWAYS_USED,
    INPUTS,
    RECORD,
    Recorded,
    begin_session,
    recorded_steps,
    study_as_run,
    versions_of,
)
from sessions.steps import Plan, Step
from sessions.store import VERIFYING, Result, Workspace
from sessions.study import Study, Watcher
from sessions.study_file import parse_study

Outcome = Literal["identical", "within tolerance", "different", "not run"]
GPU_DIFFERS = "back end: the GPU gave another result, though no change is on record"
PROCESSOR_KIND = ("system", "processor", "vector_features")


@dataclass(frozen=True)
class Verified:
    step: str
    outcome: Outcome
    detail: str = ""
    """The tolerance, the likely cause, or the input that has changed to no effect."""

    @property
    def holds(self) -> bool:
        return self.outcome in ("identical", "within tolerance")


def verify(
    study: Study, session: Path, *, jobs: int | None = None, watcher: Watcher | None = None
) -> list[Verified]:
    """Return how each step that the session finished comes out now. Stopped, it goes on where it was."""
    cores, workspace = allowed_cores(jobs), Workspace(study.workspace)
    if not (past := [step for step in recorded_steps(workspace, session) if step.key]):
        raise InputError(
            f"Session {session.name} finished no step, or its record is damaged.", "choose another session."
        )
    text = study_as_run(session)
    check_headers(written := parse_study(text, study.path))
    folder = workspace.results / f"{VERIFYING}{session.name}-{digest_of(this_machine())[:8]}"
    with watcher() if watcher else nullcontext() as listener, workspace.held(tell_of_waiting(listener)):
        scratch = Workspace(folder, defer_large=True, study=study.path, inside=workspace)
        scratch.remove_drafts()
        plan = (replan := partial(make_plan, written, scratch))()
        rerun, goal = (
            begin_session(plan, text, cores),
            Goal(only={step.name for step in past}, keep_going=True, keeps_named=False),
        )
        journal = Journal(rerun, [listener] if listener else [])
        runner = Runner(written, plan, replan, goal, cores, rerun, journal)
        try:
            runner.run()
        except StepsFailed:
            pass
        except InputError as error:  # a file that is refused now is a finding; a lost lease is not
            if error.problem not in (failure.problem for failure in runner.failures.values()):
                raise
        comparison = _Comparison(runner.plan, runner.failures, read_json(session / INPUTS))
        verified = [comparison.of(step) for step in past]
        shutil.rmtree(folder, ignore_errors=True)
    return verified


class _Comparison:
    """Takes the steps in their order, for a cause is handed down to the steps that follow."""

    def __init__(self, plan: Plan, failures: Mapping[str, Failure], inputs: Mapping[str, str]) -> None:
        self._plan, self._failures, self._inputs = plan, failures, inputs
        self._versions, self._machine = versions_of(plan), this_machine()
        self._causes: dict[str, str] = {}

    def of(self, old: Recorded) -> Verified:
        new = self._plan.steps.get(old.name)
        if new and new.result and new.result.digest == old.digest:
            changed = self._changed_inputs(old, new) if new.key != old.key else None
            return Verified(old.name, "identical", f"{changed}, to no effect here" if changed else "")
        self._causes[old.name] = cause = self._cause(old, new)
        if failure := self._failures.get(old.name):
            return Verified(old.name, "different", f"{cause}. Now it fails: {failure.problem}")
        if not (new and new.result):
            return Verified(old.name, "not run", cause)
        if _is_close(old, new.result):
            return Verified(old.name, "within tolerance", f"{TOLERANCE}; {cause}")
        return Verified(old.name, "different", cause)

    def _cause(self, old: Recorded, new: Step | None) -> str:
        inherited = next((self._causes[need] for need in old.needs if need in self._causes), None)
        if new is None or not new.ready:
            return inherited or next(iter(self._causes.values()), "version: this tiescope plans no such step")
        record = old.record()
        made = read_json(old.workspace.sessions / (record.get("session") or "") / RECORD)
        machine, versions = record.get("machine") or made.get("machine", {}), made.get("versions", {})
        if new.key != old.key and (cause := self._changed_inputs(old, new) or inherited):
            return cause
        return (
            _other_recipe(record, new.recipe)
            or _back_end(new.recipe)
            or _changes("processor", record, new.result.record() if new.result else record, ("gpu",))
            or _changes("version", record, new.result.record() if new.result else record, ("numba_cuda",))
            or _changes("processor", machine, self._machine, PROCESSOR_KIND)
            or _changes("version", versions, self._versions, ("python", *ALWAYS_USED))
            or _changes("processor", machine, self._machine, ("model",))
            or (GPU_DIFFERS if "gpu" in record else None)
            or "cause unknown: no change of input, version or processor is on record"
        )

    def _changed_inputs(self, old: Recorded, new: Step) -> str | None:
        inputs, before = new.workspace.inputs, {name: self._inputs.get(name) for name in old.inputs}
        now = {inputs.named(file): inputs.of(file) for file in new.files}
        changes = [
            f"{name} {'has changed' if name in before else 'is new'}"
            for name, digest in now.items()
            if digest != before.get(name) and (name in before or digest not in before.values())
        ]
        changes += [
            f"{name} is gone" for name in before if name not in now and before[name] not in now.values()
        ]
        return f"input: {', '.join(changes)}" if changes else None


def _other_recipe(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    if "task" not in old:
        return None
    if (old["task"], old["version"]) != (new["task"], new["version"]):
        return "version: tiescope now computes this step in another way"
    before, now = settings_in(old), settings_in(new)
    if changed := [name for name in before | now if digest_of(before.get(name)) != digest_of(now.get(name))]:
        return f"version: tiescope now gives it other settings, {listed(changed, 3)}"
    return _changes("version", old["libraries"], new["libraries"], tuple(new["libraries"]))


def _back_end(recipe: Mapping[str, Any]) -> str | None:
    for name, value in settings_in(recipe).items():
        if (name.rpartition(".")[2], value) == ("backend", "gensim"):
            return f"back end: {value} gives another result each time"
    return None


def _changes(kind: str, old: Mapping[str, Any], new: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    changed = [name for name in names if name in old and old[name] != new.get(name)]
    changes = (f'{name.replace("_", " ")} was "{old[name]}" and is "{new.get(name)}"' for name in changed)
    return f"{kind}: {', '.join(changes)}" if changed else None


def _is_close(step: Recorded, new: Result) -> bool:
    """A file that differs, and was cleaned away or evicted on either side, cannot be shown to be close."""
    old = step.workspace.recorded(step.key or "", step.digest)
    return (
        old is not None
        and old.digests.keys() == new.digests.keys()
        and all(
            (new.folder / name).exists()
            and step.workspace.is_sound(old, name)
            and are_close(old.folder / name, new.folder / name)
            for name, digest in old.digests.items()
            if digest != new.digests[name]
        )
    )
