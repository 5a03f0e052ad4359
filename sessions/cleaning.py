"""Freeing disk: what the study no longer needs goes, and the tables of every session stay."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sessions.disk import bytes_under
from sessions.session import recorded_steps
from sessions.steps import KEY_LENGTH, Plan
from sessions.store import CURVES, DRAFTS, MANIFEST, VERIFYING, Workspace, is_table

RESULT_FOLDER = re.compile(rf"([0-9a-f]{{{KEY_LENGTH}}})(_\w+)?")
NAMED_KEY = re.compile(rb'"key": ?"(\w+)"')
CURRENT, LIKELY = "results that the study needs", "results that it may need once its earlier steps have run"
PAST, CHECKPOINTS = "tables of earlier sessions", "checkpoints of unfinished steps"


@dataclass(frozen=True)
class Removal:
    what: str
    paths: Sequence[Path]
    bytes: int


@dataclass(frozen=True)
class DiskUse:
    kept: dict[str, int]
    """Bytes, by what they hold."""
    removals: list[Removal]
    """The largest first."""


def disk_use(plan: Plan) -> DiskUse:
    """Return what would stay and what would go. It changes nothing."""
    workspace = plan.workspace
    kept, removals = dict.fromkeys((CURRENT, LIKELY, PAST, CHECKPOINTS), 0), []
    current = {step.key for step in plan.steps.values() if step.result}
    named = _keys_in_sessions(workspace)
    names, likely = _past_steps(plan)

    def remove(what: str, paths: Sequence[Path]) -> int:
        if paths:
            removals.append(Removal(what, paths, sum(map(bytes_under, paths))))
        return removals[-1].bytes if paths else 0

    for folder in sorted(workspace.results.glob("*")):
        if folder.name == DRAFTS or folder.name.startswith(VERIFYING):
            remove("scratch files of a command that did not end", list(folder.glob("*")))
        elif found := RESULT_FOLDER.fullmatch(folder.name):
            if folder.name in current or folder.name in likely:
                kept[CURRENT if folder.name in current else LIKELY] += bytes_under(folder)
            elif found[1] in named:
                spare = [file for file in folder.iterdir() if not _is_replayed(file.name)]
                kept[PAST] += bytes_under(folder) - remove(names.get(found[1], "an earlier result"), spare)
            else:
                remove("a result that no session names", [folder])
    unwanted = list(_unwanted_checkpoints(plan))
    remove("checkpoints of steps that the study no longer has", unwanted)
    kept[CHECKPOINTS] = sum(map(bytes_under, set(workspace.checkpoints.glob("*")) - set(unwanted)))
    for name in ("sessions", "exports"):
        kept[name] = sum(map(bytes_under, (workspace.folder / name).glob("*")))
    return DiskUse(kept, sorted(removals, key=lambda removal: -removal.bytes))


def clean(plan: Plan, agreed: DiskUse) -> None:
    """Remove what was agreed to and is still not needed, in a workspace that is held."""
    allowed = {path for removal in agreed.removals for path in removal.paths}
    for removal in disk_use(plan).removals:
        plan.workspace.lease.renew()
        for path in filter(allowed.__contains__, removal.paths):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def drop_unwanted_checkpoints(plan: Plan) -> None:
    for folder in _unwanted_checkpoints(plan):
        plan.workspace.lease.renew()
        shutil.rmtree(folder, ignore_errors=True)


def _unwanted_checkpoints(plan: Plan) -> Iterator[Path]:
    """A step has a checkpoint only if all that it needs was done, so the keys known now are those wanted."""
    if folders := sorted(plan.workspace.checkpoints.glob("*")):
        lacking = (step for step in plan.steps.values() if not step.result or step.output().is_evicted)
        due = [step for step in lacking if step.is_due]
        if all(step.ready for step in due):
            wanted = {step.key for step in due}
            yield from (folder for folder in folders if folder.stem not in wanted)


def _is_replayed(file: str) -> bool:
    return is_table(file) or file in (MANIFEST, CURVES)


def _keys_in_sessions(workspace: Workspace) -> set[str]:
    """They are searched for and not parsed, so that a damaged record still keeps the tables that it names."""
    keys = set[bytes]()
    for session in workspace.past_sessions():
        for path in (*session.glob("*.json"), *session.glob("*.jsonl")):
            with path.open("rb") as file:
                for line in file:
                    keys.update(NAMED_KEY.findall(line))
    return {key.decode() for key in keys}


def _past_steps(plan: Plan) -> tuple[dict[str, str], set[str]]:
    """Return what to call each past result, and the newest results of steps whose keys are not yet known.

    A file of ties that was only sorted anew gives the same network, and then hours of embedding hold again.
    """
    awaited_stages = {step.stage for step in plan.steps.values() if step.awaits}
    names: dict[str, str] = {}
    likely: dict[str, str] = {}
    for session in plan.workspace.past_sessions():
        for past in recorded_steps(plan.workspace, session):
            if past.key:
                names.setdefault(past.key, f"{past.name}, of session {session.name}")
                step = plan.steps.get(past.name)
                if not step.is_due if step else past.stage in awaited_stages:
                    likely.setdefault(past.name, past.key)
    return names, set(likely.values())
