"""Keeping a grid small on disk: its embeddings run one at a time, and those that have lost are removed.

An evicted result stays current. Its record keeps the digests from which later keys are made, and its bulky
files are computed again when a step needs them.
"""

from collections.abc import Collection, Sequence
from statistics import fmean

from sessions.disk import bytes_under
from sessions.steps import Contest, Output, Plan, Step

SCORING_STAGES = ("dine", "predict")


def running_order(steps: Sequence[Step]) -> list[Step]:
    """Return the steps so that each embedding of a grid is scored before the next is trained."""
    origins: dict[Step, set[Step]] = {}
    followers: dict[Step, list[Step]] = {}
    for step in steps:
        if step.stage == "embed" and step.labels:
            origins[step], followers[step] = {step}, []
        elif step.stage in SCORING_STAGES:
            origins[step] = {origin for need in step.needs for origin in origins.get(need, ())}
            if len(origins[step]) == 1:
                followers[next(iter(origins[step]))].append(step)
    if len(followers) < 2:
        return list(steps)
    ordered: dict[Step, None] = {}
    asked = set(steps)

    def place(step: Step) -> None:
        if step in asked and step not in ordered:
            for need in step.needs:
                place(need)
            ordered[step] = None

    for step in steps:
        for next_one in (step, *followers.get(step, ())):
            place(next_one)
    return list(ordered)


def first_to_compute(step: Step) -> Step:
    """Return the step, or else the earliest evicted one that must come back before it can be computed."""
    return next((first_to_compute(output.step) for output in step.reads if output.is_evicted), step)


def keep_named(plan: Plan, names: Collection[str]) -> None:
    """Have the plan keep the bulky files of these steps, and those that they are made from."""
    asked = {step for step in plan.steps.values() if step.bulky and step.name in names}
    for step in reversed(plan.steps.values()):
        if step in asked:
            asked.update(output.step for output in step.reads if output.bulky)
    plan.kept |= asked


def bulky_bytes(step: Step) -> int:
    return sum(bytes_under(step.result.folder / name) for name in step.bulky) if step.result else 0


class Evictor:
    """Knows which bulky files of one plan are needed.

    Files go by key, for two steps may share a result: an embedding of the whole network, say, and one of
    layers that hold every tie.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._readers: dict[Step, list[Step]] = {step: [] for step in plan.steps.values() if step.bulky}
        for step in plan.steps.values():
            for output in step.reads:
                if output.bulky:
                    self._readers[output.step].append(step)
        self._means: dict[Step, float] = {}
        self._bytes: dict[str, int] = {}

    def is_wanting(self, step: Step) -> bool:
        """Return whether a run must compute the step: it has no result, or lacks files that it must keep."""
        return not step.result or (step in self._plan.kept and step.output().is_evicted)

    def evict(self) -> list[Step]:
        """Remove spare files, the oldest first, until they are within the allowance. Return whose went."""
        allowance = self._plan.spare_bytes
        stored = {step.key: step for step in self._readers if self._bytes_of(step)}
        if sum(map(self._bytes_of, stored.values())) <= allowance:
            return []
        needed, evicted = {step.key for step in self._needed() if step.result}, []
        spare = [step for key, step in stored.items() if key not in needed]
        left = sum(map(self._bytes_of, spare))
        for step in spare:
            if left <= allowance:
                break
            assert step.result is not None
            step.workspace.evict(step.result, step.bulky)
            left, self._bytes[step.key] = left - self._bytes[step.key], 0
            evicted.append(step)
        return evicted

    def _bytes_of(self, step: Step) -> int:
        if not step.result:
            return 0
        if step.key not in self._bytes:
            self._bytes[step.key] = bulky_bytes(step)
        return self._bytes[step.key]

    def _needed(self) -> set[Step]:
        needed = self._plan.kept.union(*map(self._in_the_running, self._plan.contests))
        coming_back = set(filter(self.is_wanting, self._plan.kept))
        for step in reversed(self._readers):
            if any(not reader.result or reader in coming_back for reader in self._readers[step]):
                needed.add(step)
                if step.result and not self._bytes_of(step):
                    coming_back.add(step)
        return needed

    def _in_the_running(self, contest: Contest) -> set[Step]:
        """Return the steps of the embeddings that lead, and of those that still lack a score."""
        scored = [entry for entry in contest.entries if all(output.step.result for output in entry.scores)]
        scored.sort(key=lambda entry: -max(map(self._mean, entry.scores)))
        lost = set(scored[contest.places :])
        return {step for entry in contest.entries if entry not in lost for step in entry.steps}

    def _mean(self, scores: Output) -> float:
        if scores.step not in self._means:
            self._means[scores.step] = fmean(scores.frame(scores.files[0])["score"])
        return self._means[scores.step]
