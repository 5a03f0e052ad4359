"""Events and times in words, for the log, the replay and the commands."""

import time

from rich.text import Text

from sessions.history.user_journal import ACTED, NOTE
from sessions.journal import Event
from tui.app.actions import BY_CALL
from tui.draw.look import GREY, plain
from tui.progress import workers_in_words

WORDS = {
    "planned": "steps planned",
    "fingerprinting": "{step}: checking whether its files have changed",
    "step_began": "{step}: began",
    "step_resumed": "{step}: goes on from a checkpoint",
    "damage_found": "{step}: a result that it reads is damaged, and will be computed again",
    "step_interrupted": "{step}: to be tried again. {problem}",
    "step_done": "{step}: done",
    "evicted": "{step}: its large files are no longer needed, and were removed",
    "step_reused": "{step}: already up to date",
    "step_failed": "{step}: FAILED. {problem}",
    "run_ended": "the run ended: {ending}, {computed} steps computed",
    NOTE: "note: {text}",
}


def told(event: Event) -> Text:
    """Return an event as a line of the log."""
    return Text.assemble(
        (time.strftime("%H:%M:%S  ", time.localtime(event["time"])), GREY), plain(words(event))
    )


def words(event: Event) -> str:
    kind = event["event"]
    if kind == ACTED:
        action = BY_CALL[event["action"]].help if event["action"] in BY_CALL else event["action"]
        return f"user: {action}" + (f" ({event['subject']})" if event["subject"] else "")
    if kind == "workers":
        return f"the run has {workers_in_words(event)}"
    why = ". {problem} Fix: {fix}".format_map(event) if kind == "run_ended" and "fix" in event else ""
    return WORDS.get(kind, "{event}").format_map(event) + why


def day_and_time(seconds: float | None) -> str:
    return "" if seconds is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def clock(seconds: float, whole: float) -> str:
    """Return a time into a run, as wide as that of the `whole` run."""
    minutes, second = divmod(int(max(0, seconds)), 60)
    if whole < 3600:
        return f"{minutes:02}:{second:02}"
    return f"{minutes // 60:0{len(str(int(whole // 3600)))}}:{minutes % 60:02}:{second:02}"
