"""The door to exports, for the command and for Python. Importing it loads no heavy library."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from engine.progress import silent
from engine.threads import claim_cores
from sessions.exports.outcome import Request
from sessions.study_file import read_study

if TYPE_CHECKING:
    from sessions.exports.desk import Activity
    from sessions.study import Study


def export(
    study: "Study",
    folder: Path | None,
    *,
    rules: str | None = None,
    tables: Sequence[str] = (),
    jobs: int | None = None,
    activity: "Activity" = lambda _: nullcontext(silent),
) -> Request:
    """Write a request to a new `folder`, of these tables or of all that may leave; without one, only check.

    `rules` names another set than the study's. Raises InputError, and then writes nothing.
    """
    cores = claim_cores(jobs)
    from sessions.exports.request import make_request
    from sessions.planning import make_plan
    from sessions.store import Workspace

    written = read_study(study.path)[0]
    plan = make_plan(written, Workspace(study.workspace, study=study.path))
    wanted = [tables] if isinstance(tables, str) else tables
    return make_request(written, plan, folder, rules or written.export.rules, wanted, cores, activity)
