"""What `check` says: rows read and dropped, who is linked, what is doubtful; and the costs."""

from collections.abc import Sequence

from sessions.setup.estimates import Estimate
from sessions.setup.room import Room, size
from sessions.tables import Row, Tables
from tui.printing import print_table
from tui.wizard.reports import aligned, counted, duration, say

DROPPED = {
    "empty": "empty",
    "notes": "a note",
    "headers": "the header again",
    "without_key": "no key",
    "unmatched": "the key is not in the first file",
    "filtered": "left out by where",
}
NO_ANSWER, LEFT_OUT = "(no answer)", "(left out)"
MOST_LISTED = 200


def print_reading(tables: Tables) -> None:
    _print_inputs(tables.rows("inputs"))
    _print_networks(tables)
    for outcome in tables.about("outcomes").get_column("outcome", default=[]):
        print_table(tables, "linkage", "chart", {"outcome": outcome}, partial=False)
        _print_answers(outcome, tables.rows("answers", outcome=outcome))
        _print_attrition(outcome, tables.rows("attrition", outcome=outcome))
        for row in tables.rows("coverage", outcome=outcome):
            say("{outcome}: {with_ties:,} of {persons:,} respondents have a tie in {network}.".format(**row))
        say("")
    for row in tables.rows("doubts"):
        say("! {input}: {problem}".format(**row), f"  Fix: {row['fix']}", "")


def print_embeddings(names: Sequence[str], opening: str = "") -> None:
    if names:
        more = [f"and {len(names) - MOST_LISTED:,} more"] if len(names) > MOST_LISTED else []
        say(
            f"{opening}{counted(len(names), 'embedding')}:",
            *(f"  {name}" for name in (*names[:MOST_LISTED], *more)),
            "",
        )


def print_costs(estimate: Estimate, room: Room, cores: int, *, judged: bool = False) -> None:
    """With `judged`, the sizes come from the openings of the files, and only the stages are shown."""
    heading = "judged from the files" if judged else "still to run"
    rows = [("time", "memory", "disk", f"{heading}, on {counted(cores, 'core')}")]
    for need in (*(estimate.stages if judged else estimate.lines), estimate.total):
        name = need.name if need.steps == 1 else f"{need.name} ({need.steps:,} steps)"
        rows.append((duration(need.seconds), size(need.memory), size(need.disk), name))
    say(*aligned([*rows, ("", size(room.memory), size(room.disk), "room here")], right=(0, 1, 2)), "")
    if judged and (lacking := estimate.total.lacks(room)):
        say(f"! There may be too little {' and '.join(lacking)}. Only the import can count the ties.", "")
    if (compiling := sum(moment.compiling for moment in estimate.moments)) >= 1 and not judged:
        say(f"The time includes {duration(compiling)} of compiling, which only the first run needs.")


def print_verdict(estimate: Estimate, room: Room, idle_memory: float, free_disk: float) -> None:
    """For a run that would not be refused."""
    total = estimate.total
    doubts = []
    if total.memory > room.memory:
        doubts.append(
            f"It may not fit in the {size(room.memory)} of memory that {room.memory_is}: a run will start, "
            "but may be slow or be ended. Fewer dimensions or layers need less."
        )
    elif total.memory > idle_memory:
        doubts.append(f"Only {size(idle_memory)} of memory is idle now, so other programs may have to stop.")
    if total.disk > min(room.disk, free_disk):
        doubts.append(
            f"It may not fit in {size(min(room.disk, free_disk))} of disk: a run will start, but may stop "
            "when the disk is full. Free some, or choose another disk with --workspace."
        )
    say(*doubts or ["It fits."])


def _print_inputs(files: Sequence[Row]) -> None:
    for section in dict.fromkeys(file["input"] for file in files):
        say(f"[{section}]")
        own = [file for file in files if file["input"] == section]
        for file in own:
            say(f"  {file['file']}: {counted(file['read'], 'row')} read, {file['used']:,} used")
            say(*(f"    {file[column]:,} dropped: {why}" for column, why in DROPPED.items() if file[column]))
            others = file["read"] - file["used"] - sum(file[column] for column in DROPPED)
            if others > 0 and file["matched"] is None:  # only flows have these
                say(f"    {others:,} dropped: no count, a pair's second listing, or an ignored region")
            if file["matched"] is not None:
                say(f"    after the join, {file['matched']:,} of the table's rows have a row here")
        say("")


def _print_networks(tables: Tables) -> None:
    for row in tables.rows("networks"):
        say("Network {network}: {persons:,} persons and {ties:,} ties, from {records:,} rows.".format(**row))
        losses = (
            (row["self_records"], "rows tie a person to themselves, and are dropped"),
            (row["isolated"], "persons have no tie, and get no embedding"),
            (row["unlisted"], "persons in the ties are not in the table of persons"),
        )
        say(*(f"  {count:,} {what}." for count, what in losses if count), "")
    for row in tables.rows("region_networks"):
        say(
            f"Network {row['network']}: {counted(row['pairs'], 'pair')} among {row['regions']:,} regions.", ""
        )
    if tables.about("relations").height:
        print_table(tables, "relations", "chart", {}, partial=False)


def _print_answers(outcome: str, answers: Sequence[Row]) -> None:
    if answers:
        rows = [
            (
                row["answer"] or NO_ANSWER,
                row["class"] or LEFT_OUT,
                f"{row['asked']:,}",
                f"{row['analysed']:,}",
            )
            for row in answers
        ]
        table = aligned([("answer", "class", "before linking", "analysed"), *rows], right=(2, 3))
        say(f"The class of each answer: {outcome}", *(f"  {line}" for line in table), "")


def _print_attrition(outcome: str, attrition: Sequence[Row]) -> None:
    """Side by side, so that a shift shows whom the linking loses."""
    cells: dict[str, list[str]] = {}
    for row in attrition:
        if row["class"] is not None:
            cells.setdefault(row["class"], []).append(f"{row['persons']:,} {row['share']:6.1%}")
            continue
        cells.setdefault("persons", []).append(f"{row['persons']:,}")
        for name in ("mean", "sd"):
            cells.setdefault(name, []).append("" if row[name] is None else f"{row[name]:,.3f}")
    rows = [("", "before linking", "analysed"), *((name, *values) for name, values in cells.items())]
    say(f"Before and after linking: {outcome}", *(f"  {line}" for line in aligned(rows, right=(1, 2))), "")
