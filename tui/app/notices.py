"""What a pane says about steps that are not done: running, silent, stopped, failed, stale or waiting."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from sessions.findings.leads import loss_trend
from sessions.following import Activity, RunState
from sessions.status import StepStatus
from tui.app.marks import marked
from tui.draw.charts import Page
from tui.draw.look import GREY, plain
from tui.draw.tracks import progress_bar, sparkline
from tui.progress import COMPILING, duration, workers_in_words
from tui.views.embeddings import SPARK_WIDTH, dine_losses, loss_plot

MOST_LIVE = 4


def notices(
    steps: Sequence[StepStatus], run: RunState, page: Page, *, plot: bool, is_old: bool
) -> list[Text]:
    """`steps` are those behind the pane's table. `plot` asks for the whole loss curve."""
    first: dict[str, StepStatus] = {}
    for step in reversed(steps):
        first.setdefault(step.state(run), step)
    lines = []
    if run.ended_by:
        how = "was refused" if run.state == "refused" else "failed"
        lines += [
            marked("failed", f"The run {how}. {run.ended_by.problem}"),
            plain(f"Fix: {run.ended_by.fix}"),
        ]
    if failed := first.get("failed"):
        failure = run.failures[failed.name][1]
        trace = " Press l for where it arose." if failure.trace else ""
        lines += [
            marked("failed", f"{failed.name} failed. {failure.problem}"),
            plain(f"Fix: {failure.fix}{trace}"),
        ]
    if "silent" in first:
        quiet = duration(run.now - run.last_word)
        lines.append(marked("silent", f"No word from the worker for {quiet}. Finished steps are safe."))
    behind = {step.name for step in steps if not step.result}
    if run.is_live and (live := [activity for name, activity in run.activities.items() if name in behind]):
        lines += [marked("running", f"{other.step}  {other.share:.0%}") for other in live[1:MOST_LIVE]]
        if len(live) > MOST_LIVE:
            lines.append(plain(f"and {len(live) - MOST_LIVE} more are running", GREY))
        lines += _live(live[0], run.now, page, plot)
        return (
            [*lines, marked("stale", "Below is the earlier result, which is out of date.")]
            if is_old
            else lines
        )
    return [*lines, *_unfinished(first, steps, run, has_failed=bool(lines))]


def _unfinished(
    first: Mapping[str, StepStatus], steps: Sequence[StepStatus], run: RunState, *, has_failed: bool
) -> Iterator[Text]:
    """A replay gives no advice, for its keys would be refused."""

    def advice(words: str) -> str:
        if run.is_live and run.workers and not run.workers["ready"]:
            return f" The run has {workers_in_words(run.workers)}."
        return " The run is busy with other steps." if run.is_live else "" if run.is_replayed else f" {words}"

    if stopped := first.get("stopped"):
        how = "The worker ended without a word" if run.state == "lost" else "Stopped"
        going_on = advice("Finished work is kept; press r to go on.")
        yield marked("stopped", f'{how} in "{stopped.name}".{going_on}')
    if (stale := first.get("stale")) and run.is_replayed:
        yield marked("stale", f'"{stale.name}" cannot be shown: {stale.cause}.')
    elif stale:
        yield marked("stale", f"Out of date: {stale.cause}.{advice('Press r to refresh.')}")
    elif "waits" in first and not (stopped or has_failed):
        begun = "Not finished" if steps[0].result else "Not run yet"
        yield marked("waits", f"{begun}.{advice('Press r to run this and what it needs, or R for all.')}")


def _live(activity: Activity, now: float, page: Page, plot: bool) -> list[Text]:
    curves, look = activity.curves, page.look
    left = f", about {duration(activity.ends - now)} left" if activity.ends and activity.ends > now else ""
    left = f", {COMPILING}" if activity.is_compiling else left
    rounds = f"round {curves['round'][-1][1]:.0f}" if "round" in curves else ""
    lines = [
        marked("running", activity.step),
        Text.assemble(
            f"{rounds or 'progress':<16}",
            progress_bar(activity.share, SPARK_WIDTH, look),
            f"  {activity.share:.0%}{left}",
        ),
    ]
    if best := curves.get("best"):
        note = f"  {best[-1][1]:.3f}, mean of the folds"
        lines.append(Text.assemble(f"{'best inner':<16}", sparkline(best, SPARK_WIDTH, look), note))
    if plot:
        trend = loss_trend(curves)
        lines += [
            *loss_plot(curves, page),
            *dine_losses(curves, page),
            *([plain(trend, GREY)] if trend else []),
        ]
    return lines
