"""Checking a study's tables against the rules, and making a request of them."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from engine.disclosure.decision import THIS_REQUEST
from engine.disclosure.primary import DIFFERENCING
from engine.errors import InputError, choose_from, listed
from sessions.exports.checks.catalogue import CHECKS
from sessions.exports.declarations import DECLARED, HELD
from sessions.exports.desk import Activity, Desk
from sessions.exports.earlier import earlier_cells
from sessions.exports.outcome import Checked, Request, Status
from sessions.exports.sheet import Sheet
from sessions.exports.wording import advice_on, reasons_of, unchecked_flows
from sessions.exports.writing import refuse_taken, write_request
from sessions.sections import StudyFile
from sessions.steps import Plan
from sessions.tables import Tables

STALE = "Not up to date; run the study."


def make_request(
    study: StudyFile,
    plan: Plan,
    folder: Path | None,
    rules_name: str,
    wanted: Sequence[str],
    cores: int,
    activity: Activity,
) -> Request:
    """Without a folder it is a preview. The same cells are hidden whichever tables are `wanted`."""
    rules, tables = study.export.rules_of(rules_name), Tables(plan.steps.values())
    for name in wanted:
        if name not in tables.names:
            raise InputError(f'This study gives no table "{name}".', choose_from(name, tables.names))
    holds = {name: _why_held(name, tables) for name in tables.names if name in wanted or not wanted}
    if folder:
        refuse_taken(folder)
        _refuse_held(holds, every=not wanted)
    with ExitStack() as stack:

        @cache
        def hold() -> None:
            stack.enter_context(plan.workspace.held())

        if folder:
            hold()
        desk = Desk(study, plan, rules, earlier_cells(plan.workspace.folder, rules), cores, activity, hold)
        sheets = {name: CHECKS[name](desk) for name, why in holds.items() if not why}
        holds |= {name: sheet.left_out for name, sheet in sheets.items() if sheet.rows.is_empty()}
        sheets = {name: sheet for name, sheet in sheets.items() if not holds[name]}
        checked = [
            Checked(name, "held", 0, 0, [why]) if why else _checked(sheets[name])
            for name, why in holds.items()
        ]
        record = None
        if folder:
            _refuse_held(holds, every=not wanted)
            record = write_request(desk, rules_name, list(sheets.values()), checked, folder)
    blocked = (
        sheet.hidden_rows().filter(rule=DIFFERENCING)["against"].drop_nulls() for sheet in sheets.values()
    )
    earlier = sorted({name for names in blocked for name in names.unique()} - {THIS_REQUEST})
    advice = [*unchecked_flows(study), *([advice_on(earlier)] if earlier else [])]
    return Request(rules_name, checked, advice, folder, record)


def _why_held(name: str, tables: Tables) -> str | None:
    if name not in DECLARED:
        return HELD.get(name, "No rule is declared for it.")
    needed = [name, *(other for other in DECLARED[name].needs if other in tables.names)]
    return None if all(map(tables.is_current, needed)) else STALE


def _refuse_held(holds: dict[str, str | None], *, every: bool) -> None:
    """Refuse if a table that was asked for by name is held, or else if `every` one is."""
    held = {name: why for name, why in holds.items() if why}
    if not held or (every and len(held) < len(holds)):
        return
    if stale := [name for name, why in held.items() if why == STALE]:
        which = "no table is" if every else f"{listed(stale[:1])} is not"
        raise InputError(
            f"Nothing was exported: {which} up to date. The study or an input has changed since the last "
            "run, or no run has finished it.",
            "run the study, with the same --workspace.",
        )
    name, why = list(held.items())[-1]
    raise InputError(
        f'Nothing was exported: "{name}" is held. {why}', "leave it out; --preview lists what may leave."
    )


def _checked(sheet: Sheet) -> Checked:
    hidden = sheet.hidden_rows().height
    is_partial = hidden or sheet.left_out or sheet.undeclared
    status: Status = "review" if sheet.doubts else "partly hidden" if is_partial else "passes"
    return Checked(sheet.name, status, sheet.rows.height, hidden, list(reasons_of(sheet)))
