"""Which of a run's steps may start, given those that are running."""

from collections.abc import Iterable, Iterator

from sessions.steps import Step


class StepQueue:
    """Steps go by name, for a plan may be made anew while some of them are running."""

    def __init__(self) -> None:
        self.running: dict[str, Step] = {}
        self._waiting: dict[str, Step] = {}
        self._put_off: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._waiting or self.running)

    @property
    def waiting(self) -> list[Step]:
        return list(self._waiting.values())

    def refill(self, steps: Iterable[Step]) -> None:
        """Take the steps still to do, each after those that it needs."""
        self._waiting = {step.name: step for step in steps}

    def unblocked(self) -> Iterator[Step]:
        """Yield the steps that wait for no other, in their order. It reads no file.

        So a free worker scores an embedding before it trains another. And none is trained while inputs are
        still being read: embeddings would pile up unscored, or be wasted on a refusal.
        """
        unfinished = self._waiting.keys() | self.running.keys()
        is_reading = any(step.stage == "network" for step in self.running.values())
        for name, step in self._waiting.items():
            waits = (is_reading and step.bulky) or any(need.name in unfinished for need in step.needs)
            if not (waits or name in self.running or name in self._put_off):
                yield step
            is_reading = is_reading or step.stage == "network"

    def collides(self, step: Step) -> bool:
        """Return whether a running step makes the same result, or either replaces what the other reads."""
        return any(need.name in self.running for need in step.needs) or any(
            other.name == step.name or other.key == step.key or step.name in (n.name for n in other.needs)
            for other in self.running.values()
        )

    def put_off(self, step: Step) -> None:
        """Pass a step over until another has ended."""
        self._put_off.add(step.name)

    def drop(self, step: Step) -> None:
        del self._waiting[step.name]

    def begin(self, step: Step) -> None:
        self.running[step.name] = step

    def end(self, step: Step) -> None:
        del self.running[step.name]
        self._put_off.clear()
        if (same := self._waiting.get(step.name)) and same.ready and same.key == step.key:
            self.drop(same)
