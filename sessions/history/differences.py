"""What differs between two sessions: settings, inputs, versions, the machine and results."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sessions.history.figures import figures
from sessions.history.past import Session, flattened
from sessions.history.timeline import Timeline
from sessions.status import Status
from sessions.steps import table_file
from sessions.tables import Tables
from sessions.toml_text import toml_value

DIGEST_SHOWN = 12
OTHER_DIMENSIONS = (
    "The two explain different embeddings of {}. Dimension numbers do not carry over, so each "
    "session's own top dimension is compared."
)
NO_STUDY = "Session {}'s copy of the study is gone or has been changed, so the settings are not compared."


@dataclass(frozen=True)
class Difference:
    part: str
    """settings, inputs, versions, machine, results or tables."""
    name: str
    a: str | None
    b: str | None
    """None where the session has no such thing."""


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]
    same_tables: int
    cautions: list[str]
    compared: list[str]
    """The parts of what they were given that are known of both."""


def compare(a: Session, b: Session) -> Comparison:
    first, second = (Ended(session) for session in (a, b))
    names = list(dict.fromkeys([*first.tables.names, *second.tables.names]))
    tables = [
        Difference("tables", name, first.described(name), second.described(name))
        for name in names
        if not first.agrees(second, name)
    ]
    same = sum(map(first.tables.is_current, {*names} - {difference.name for difference in tables}))
    results = _unlike("results", figures(first.tables), figures(second.tables))
    ours, theirs = first.explained(), second.explained()
    other = [f'"{outcome}"' for outcome in ours if outcome in theirs and ours[outcome] != theirs[outcome]]
    cautions = [OTHER_DIMENSIONS.format(", ".join(other))] if other else []
    cautions += [NO_STUDY.format(session.name) for session in (a, b) if session.settings is None]
    compared = [part for part in _given(a) if part in _given(b)]
    return Comparison([*causes(a, b), *results, *tables], same, cautions, compared)


def causes(a: Session, b: Session) -> list[Difference]:
    """Return what differs in what the two were given, without reading a result."""
    ours, theirs = _given(a), _given(b)
    return [found for part in ours if part in theirs for found in _unlike(part, ours[part], theirs[part])]


def what_changed(before: Session | None, after: Session) -> str:
    """Return in a few words how a session departs from the one before it."""
    if before is None:
        return "first run"
    words = ["settings unknown"] if None in (before.settings, after.settings) else []
    for difference in causes(before, after):
        name, value = difference.name.rpartition(".")[2], difference.b
        if difference.part == "settings":
            words.append(f"{name} = {value}" if value else f"{name} unset")
        elif difference.a and value:  # a run that ended early has not seen every file or library
            words.append(f"{difference.name} changed" if difference.part == "inputs" else f"{name} {value}")
    return "; ".join(words)


class Ended:
    """The results that a session left."""

    def __init__(self, session: Session) -> None:
        steps = Timeline(session).final_steps()
        self.tables = Tables(steps)
        self._status = Status({step.name: step for step in steps}, self.tables)

    def agrees(self, other: "Ended", table: str) -> bool:
        """Equal files settle it; other files may still hold equal rows."""
        if not (self.tables.is_current(table) and other.tables.is_current(table)):
            return self.described(table) == other.described(table)
        return self._files(table) == other._files(table) or self.tables[table].equals(other.tables[table])

    def described(self, table: str) -> str | None:
        if self.tables.is_current(table):
            rows = self.tables[table].height
            return f"{rows:,} row{'' if rows == 1 else 's'}"
        if any(step.cause for step in self._status.behind(table)):
            return "no longer stored"
        return "unfinished" if self.tables.pending(table) else None

    def explained(self) -> dict[str, object]:
        """Return, by outcome, what tells the vectors that it was explained with from any others."""
        return {
            row["outcome"]: [
                step.key
                for step in self._status.behind("dine")
                if step.labels.get("embedding") == row["embedding"]
            ]
            for row in self.tables.rows("selected")
        }

    def _files(self, table: str) -> list[object]:
        steps = self._status.behind(table)
        return [(step.labels, step.result.digests.get(table_file(table))) for step in steps if step.result]


def _given(session: Session) -> dict[str, dict[str, str]]:
    record = session.record
    machine = {**record.get("machine", {}), "cores used": record.get("cores_used")}
    settings = {name: toml_value(value) for name, value in (session.settings or {}).items()}
    return {
        **({} if session.settings is None else {"settings": settings}),
        "inputs": {name: digest[:DIGEST_SHOWN] for name, digest in session.inputs.items()},
        "versions": _as_text(record.get("versions", {})),
        "machine": _as_text(machine),
    }


def _as_text(values: Mapping[str, object]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in flattened(values)
        if value is not None
    }


def _unlike(part: str, a: Mapping[str, str], b: Mapping[str, str]) -> Iterator[Difference]:
    for name in {**a, **b}:
        if a.get(name) != b.get(name):
            yield Difference(part, name, a.get(name), b.get(name))
