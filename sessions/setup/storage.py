"""How much more disk the workspace will take as a run goes on, with what `sessions.eviction` removes."""

from collections import Counter
from collections.abc import Collection

from sessions.disk import bytes_under
from sessions.eviction import bulky_bytes
from sessions.setup.step_costs import Foreseen
from sessions.steps import Entry, Plan, Step


def checkpoint_bytes(step: Step | None) -> int:
    if not (step and step.ready and step.workspace.checkpoints.exists()):
        return 0
    return sum(map(bytes_under, step.workspace.checkpoints.glob(f"{step.key}.*")))


class Storage:
    """No score is known yet, so the largest embedding so far is taken to lead; at `least`, the smallest."""

    def __init__(self, plan: Plan, coming: Collection[Step], *, least: bool) -> None:
        self.added = 0.0
        self._allowance, self._sign = plan.spare_bytes, 1 if least else -1
        self._bytes: dict[Step, float] = {
            step: bulky_bytes(step) for step in plan.steps.values() if step.bulky
        }
        self._spare: list[float] = []
        self._unread = 0.0
        self._left = {step for step in plan.steps.values() if not step.result}.union(coming)
        # A step's files stay for as long as something holds them: a reader, a choice, or the study's end.
        self._holds = Counter(output.step for step in self._left for output in step.reads if output.bulky)
        self._holds.update(plan.kept)
        self._entries: dict[Step, list[tuple[list[Entry], int, Entry]]] = {}
        scored = []
        for contest in plan.contests:
            leaders: list[Entry] = []
            for entry in contest.entries:
                self._holds.update(entry.steps)
                scored.append((leaders, contest.places, entry))
                for scores in entry.scores:
                    self._entries.setdefault(scores.step, []).append(scored[-1])
        self._spare += [size for step, size in self._bytes.items() if size and not self._holds[step]]
        for entered in scored:
            self._rank(*entered)

    def run(self, coming: Foreseen) -> float:
        """Note that a step runs, and return the most that has been added while it does."""
        cost, step = coming.cost, coming.step
        before = self.added - checkpoint_bytes(step)
        peak, self.added = max(self.added, before + cost.disk + cost.scratch), before + cost.disk
        self._spare.append(self._unread)
        self._unread = cost.disk if coming.is_spare else 0
        if step:
            self._left.discard(step)
            if step.bulky:
                self._bytes[step] = cost.disk
                self._holds[step] += 1
            for source in (step, *(output.step for output in step.reads if output.bulky)):
                self._release(source)
            for entered in self._entries.get(step, ()):
                self._rank(*entered)
        self._spare = list(filter(None, self._spare))
        while sum(self._spare) > self._allowance:
            self.added -= self._spare.pop(0)
        return peak

    def _rank(self, leaders: list[Entry], places: int, entry: Entry) -> None:
        if self._left.isdisjoint(scores.step for scores in entry.scores):
            leaders.append(entry)
            leaders.sort(key=lambda own: self._sign * sum(self._bytes.get(step, 0) for step in own.steps))
            for step in leaders.pop().steps if len(leaders) > places else ():
                self._release(step)

    def _release(self, step: Step) -> None:
        if step.bulky:
            self._holds[step] -= 1
            if not self._holds[step]:
                self._spare.append(self._bytes[step])
