"""Where a study stands: each step done, stale and why, or waiting; and the tables, current and earlier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sessions.digests import digest_of
from sessions.exports.section import Export
from sessions.following import RunState
from sessions.session import Recorded, recorded_steps
from sessions.steps import Labels, Plan, Step
from sessions.store import STORED_SUFFIXES, Result, Workspace
from sessions.tables import Tables

SESSIONS_SEARCHED = 50
MOST_CHANGES = 3
GONE = "its stored result is gone"
LISTS_OF_FILES = ("paths", "file_names", "sources")


@dataclass(frozen=True)
class StepStatus:
    name: str
    stage: str
    tables: Sequence[str]
    labels: Labels
    result: Result | None = None
    key: str | None = None
    """Known once everything that it needs is done."""
    cause: str | None = None
    """Why an earlier result no longer holds."""
    needs: Sequence[str] = ()
    is_placeholder: bool = False

    def state(self, run: RunState) -> str:
        """Return done, running, silent, stopped, failed, stale or waits."""
        if self.key and run.done.get(self.name) == self.key:  # its evicted files may be on their way back
            if run.is_live and self.name in run.activities:
                return run.state
            if self.name in run.failures:
                return "failed"
            if run.is_live:
                return "done"
        if self.result:
            return "done"
        if self.name in run.activities:
            return run.state if run.is_live else "stopped"
        if self.name in run.failures and run.failures[self.name][0] == self.key:
            return "failed"
        return "stale" if self.cause else "waits"


@dataclass(frozen=True)
class Status:
    steps: Mapping[str, StepStatus]
    tables: Tables
    """The rows that are current, also of unfinished tables."""
    earlier: Sequence[Tables] = ()
    """As recent runs left them, newest first."""
    inputs: Sequence[Path] = ()
    export: Export = field(default_factory=Export)
    _by_table: dict[str, list[StepStatus]] = field(default_factory=dict, init=False)

    @property
    def is_of_regions_only(self) -> bool:
        return not {"networks", "outcomes"} & set(self.tables.names)

    @cached_property
    def grounds(self) -> str:
        """A digest of all that an export rests on: the results, their labels and the rules."""
        steps = [(step.key, step.labels) for step in self.steps.values() if step.result]
        return digest_of([steps, repr(self.export)])

    def is_whole(self, table: str) -> bool:
        return self.tables.is_current(table) and not self.tables.pending(table)

    def behind(self, table: str) -> list[StepStatus]:
        """Return the steps that add to a table, then the unfinished ones that those wait for."""
        if table not in self._by_table:
            steps = [step for step in self.steps.values() if table in step.tables]
            seen = {step.name for step in steps}
            for step in steps:
                waited_for = [name for name in step.needs if name not in seen and not self.steps[name].result]
                seen.update(waited_for)
                steps += [self.steps[name] for name in waited_for]
            self._by_table[table] = steps
        return self._by_table[table]


def status_of(plan: Plan, export: Export, before: Status | None = None) -> Status:
    """`before` lends the tables that it has already read."""
    workspace, earlier = plan.workspace, list[list[Recorded]]()
    if not all(step.result for step in plan.steps.values()):
        earlier = _earlier_runs(workspace)
    last_keys = {step.name: step.key for steps in reversed(earlier) for step in steps if step.key}
    reached = {step.stage for steps in earlier for step in steps if step.key}
    latest = next((steps for steps in earlier if any(s.key and s.stage == "embed" for s in steps)), [])
    replaced = [
        step.name for step in latest if step.key and step.stage == "embed" and step.name not in plan.steps
    ]
    steps: dict[str, StepStatus] = {}
    for name, step in plan.steps.items():
        cause = None
        if not step.result and step.stage in reached:
            if step.ready and name in last_keys:
                cause = _own_cause(step, last_keys[name], workspace)
            elif step.ready and step.stage == "embed" and replaced:
                cause = f'"{name}" takes the place of "{replaced[0]}"'
            cause = cause or next((found for need in step.needs if (found := steps[need.name].cause)), None)
        key = step.key if step.ready else None
        needs = [need.name for need in step.needs]
        steps[name] = StepStatus(
            name, step.stage, step.tables, step.labels, step.result, key, cause, needs, not step.call
        )
    inputs = list(dict.fromkeys(file for step in plan.steps.values() for file in step.files))
    tables = Tables(plan.steps.values(), partial=True, before=before.tables if before else None)
    return Status(steps, tables, [Tables(recorded) for recorded in earlier], inputs, export)


def _earlier_runs(workspace: Workspace) -> list[list[Recorded]]:
    """Return the steps of recent runs, newest first, without the runs that add no result."""
    runs, seen = [], set[str | None]()
    for session in workspace.past_sessions()[:SESSIONS_SEARCHED]:
        steps = recorded_steps(workspace, session)
        if not (keys := {step.key for step in steps}) <= seen:
            runs.append(steps)
            seen |= keys
    return runs


def _own_cause(step: Step, earlier_key: str, workspace: Workspace) -> str:
    old = workspace.record(earlier_key)
    if not old or earlier_key == step.key:
        return GONE
    files = {digest: file.name for file, digest in workspace.inputs.seen.items()}
    outputs = {
        digest: need.name for need in step.needs if need.result for digest in need.result.digests.values()
    }
    changes = dict.fromkeys(_changes("", {key: old[key] for key in step.recipe}, step.recipe, files, outputs))
    return "; ".join(list(changes)[:MOST_CHANGES]) or "the order of its settings changed"


def _changes(
    name: str, old: object, new: object, files: Mapping[str, str], outputs: Mapping[str, str]
) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(key, old.get(key), new.get(key), files, outputs)
    elif isinstance(old, list) and isinstance(new, list):
        has_parts = any(isinstance(item, dict) for item in old + new)
        if len(old) != len(new) and (has_parts or name in LISTS_OF_FILES):
            yield f"the list of {'files' if name in LISTS_OF_FILES else name} changed"
        elif has_parts:
            for before, after in zip(old, new, strict=True):
                yield from _changes(name, before, after, files, outputs)
        else:
            yield f"{name} changed"
    elif name == "sha256":
        yield f"{files.get(str(new), 'an input file')} changed"
    elif Path(name).suffix in STORED_SUFFIXES:
        yield f'"{outputs[str(new)]}" gave another result' if new in outputs else "what it reads changed"
    elif isinstance(old, dict | list) or isinstance(new, dict | list):
        yield f"{name} changed"
    else:
        before, after = ("the default" if value is None else value for value in (old, new))
        yield f"{name} changed from {before} to {after}"
