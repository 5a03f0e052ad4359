"""Refusing, before it starts, a run that cannot fit in memory or on the disk.

A false refusal would lock a user out. So only what a run is sure to need counts: no library, no checkpoint
of an embedding, no mapped file but one that is read at random, and the least that is likely of any size
not yet counted.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from engine.embedding.settings import DeepWalk, Line
from engine.errors import InputError
from sessions.gpu import refuse_without_gpu, uses_gpu
from sessions.sections import Limits, StudyFile
from sessions.session import recorded_steps
from sessions.setup.costs import Costs
from sessions.setup.forecast import BARE_BYTES, FASTEST, Moment, costs_at, forecast, to_compute
from sessions.setup.room import GB, Room, room_at, size
from sessions.setup.sizes import NetworkSize, Sizes, arguments_of, sizes_of, steps_of, task_of
from sessions.setup.step_costs import StepCosts
from sessions.steps import Plan, Step

MARGIN = 1.3
"""An estimate of memory may be this far off."""
WIDTHS = (512, 256, 128, 64, 32, 16, 8)


class NoRoom(InputError):
    """The steps need more memory or disk than there is."""


def refuse_unfit(
    study: StudyFile, plan: Plan, steps: Sequence[Step], cores: int, *, memory: bool = True
) -> None:
    """Refuse if those of the steps that have work cannot fit. Without `memory`, only the disk is judged.

    With it, the steps are to compute here, and so need this machine's GPU if they ask for one.
    """
    if not (coming := to_compute(plan, steps)):
        return
    perhaps_free = cache(lambda: _perhaps_free(plan, coming))  # it reads every session, so only at need
    if memory:
        refuse_without_gpu(step for step in filter(uses_gpu, coming) if step not in perhaps_free())
    sizes, room = sizes_of(study, plan, least=True), room_at(plan.workspace.outermost, study.limits)

    def refusal(free: Collection[Step]) -> NoRoom | None:
        moments = forecast(study, plan, coming, sizes, FASTEST, cores, free)
        if memory and (step := next((own for own in moments if own.needed > room.memory), None)):
            return _no_memory(step, study, plan, sizes, room, cores)
        if (fullest := max(moments, key=lambda own: own.disk, default=None)) and fullest.disk > room.disk:
            return _no_disk(fullest, moments, study, plan, sizes, room)
        return None

    if refusal(()) and (error := refusal(perhaps_free())):
        raise error


def refuse_unfit_embedding(
    persons: int, ties: int, settings: DeepWalk | Line, cores: int, *, on_gpu: bool
) -> None:
    """The same for the memory of one embedding without a study."""
    network, costs, room = NetworkSize(persons, 0, ties), Costs(FASTEST, cores, 1, 0), room_at(Path())
    if (needed := costs.training(network, settings, on_gpu=on_gpu).needed) > room.memory:
        raise NoRoom(
            f"The embedding needs at least {size(needed)} of memory, and {room.memory_is} "
            f"{size(room.memory)}.",
            _one_of([*_narrower(costs, network, settings, room), "use a machine or a job with more"]),
        )


def peak_memory(study: StudyFile, plan: Plan, cores: int) -> float:
    """Return the bytes to ask for a job in which any step that has work is to run, with a margin."""
    coming = to_compute(plan, list(plan.steps.values()))
    moments = forecast(study, plan, coming, sizes_of(study, plan), FASTEST, cores)
    return MARGIN * max((moment.memory for moment in moments), default=BARE_BYTES)


def _perhaps_free(plan: Plan, coming: Sequence[Step]) -> set[Step]:
    """Return the steps that may turn out to have no work.

    One that has run before may still hold, unless it follows a new embedding: so it is in a copied project,
    until the large inputs have been read for their digests. And a network is not embedded if it proves to
    have no respondents.
    """
    workspace = plan.workspace
    ran = {
        past.name
        for session in workspace.past_sessions()
        for past in recorded_steps(workspace, session)
        if past.key and (workspace.results / past.key).exists()
    }
    links = (step for step in steps_of(plan, "find_respondents") if not step.result)
    unlinked = {step.labels["network"] for step in links if arguments_of(step)["optional"]}
    free, new, dropped = set[Step](), set[Step](), set[Step]()
    for step in coming:
        if step.stage == "embed" and step.labels.get("network") in unlinked:
            dropped.add(step)
        elif (step.stage == "embed" and step.ready) or not new.isdisjoint(step.needs):
            new.add(step)
        elif step.awaits in free or (not step.ready and step.name in ran):
            free.add(step)
    return free | dropped | {step for step in coming if not dropped.isdisjoint(step.needs)}


def _no_memory(step: Moment, study: StudyFile, plan: Plan, sizes: Sizes, room: Room, cores: int) -> NoRoom:
    changes = []
    if step.step and task_of(step.step) == "_embed":
        costs, given = costs_at(FASTEST, sizes, cores), arguments_of(step.step)
        likely = sizes_of(study, plan)
        network = StepCosts(study, plan, likely, costs).network(given["ties"].step)
        changes = [*_narrower(costs, network, given["settings"], room), "embed fewer layers"]
    elif step.stage in ("dine", "utility", "regions"):
        changes = ["embed fewer dimensions"]
    elif step.stage in ("predict", "shap"):
        changes = ["use fewer covariates or baselines"]
    elif step.step and task_of(step.step) == "read_persons":
        changes = ["name fewer attributes"]
    return NoRoom(
        f'The step "{step.name}" needs at least {size(step.needed)} of memory, and {room.memory_is} '
        f"{size(room.memory)}.{_if_judged(sizes, step)}",
        _ways_out(changes, "use a machine or a job with more", study.limits, "memory_gb"),
    )


def _narrower(costs: Costs, network: NetworkSize, settings: DeepWalk | Line, room: Room) -> list[str]:
    for width in WIDTHS:
        if costs.training(network, replace(settings, dimension=width)).memory + GB <= room.memory:
            return [f"use a dimension of {width} or less"]
    return []


def _no_disk(
    fullest: Moment, moments: Sequence[Moment], study: StudyFile, plan: Plan, sizes: Sizes, room: Room
) -> NoRoom:
    first = next(moment for moment in moments if moment.disk > room.disk)
    changes = ["free some (`tiescope clean` removes old results)"]
    if first.stage != "network":
        changes.append("embed fewer dimensions")
        if sum("embeddings" in step.tables for step in plan.steps.values()) > 1:
            changes.append("make the grid smaller")
        if study.outcomes and study.design.repeats > 1:
            changes.append("lower [explain] repeats")
        if study.limits.spare_gb * GB > room.disk / 10:
            changes.append("set [limits] spare_gb = 0")
    return NoRoom(
        f"The run needs at least {size(fullest.disk)} more disk in {plan.workspace.folder}, and "
        f'{size(room.disk)} {room.disk_is}. It would be full in the step "{first.name}".'
        + _if_judged(sizes, first),
        _ways_out(changes, "choose another disk with --workspace", study.limits, "disk_gb"),
    )


def _if_judged(sizes: Sizes, moment: Moment) -> str:
    if sizes.are_counted or moment.stage == "network":
        return ""
    return " The sizes are judged from the files; `tiescope check` counts them."


def _one_of(changes: Sequence[str]) -> str:
    return f"{', '.join(changes[:-1])}{', or ' * (len(changes) > 1)}{changes[-1]}."


def _ways_out(changes: Sequence[str], moving: str, limits: Limits, key: str) -> str:
    """A limit that the study writes goes along to any machine or disk, so `moving` alone would not help."""
    if getattr(limits, key):
        return _one_of([*changes, f"raise {key} under [limits] (if need be, {moving})"])
    overruling = f"If there is more room than that, write how much as {key} under [limits] in the study."
    return f"{_one_of([*changes, moving])} {overruling}"
