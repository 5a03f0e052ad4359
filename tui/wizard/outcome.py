"""Step 4: what to predict, which class to explain, and from which covariates."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from sessions.setup.draft import ATTRIBUTES, Question
from sessions.setup.outcomes import described, likely_outcomes, named_classes, question_about, variables
from sessions.setup.samples import Column
from tui.wizard.reports import counted
from tui.wizard.step import ACCENT, MUTED, Key, Rows, Step, fitted, line, tick, widest

BAR = 8


class OutcomeStep(Step):
    NAME = "Outcome"
    DEFAULT_CSS = """
    OutcomeStep #outcomes { width: 4fr; }
    OutcomeStep Vertical { width: 3fr; }
    OutcomeStep #focus { height: auto; max-height: 50%; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._outcomes, self._focus = (
            Rows("Outcome · kind · share filled", "outcomes"),
            Rows("Explain", "focus"),
        )
        self._covariates = Rows("Covariates")
        self._questions: list[Question | None] = [None]
        self._skipped = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self._outcomes, Vertical(self._focus, self._covariates))

    def enter(self) -> None:
        draft, before = self.draft, self.draft.question

        def questions() -> list[Question]:
            found = [question_about(draft, column) for column in likely_outcomes(draft)]
            for question in found:
                question.focus = question.focus or next(iter(named_classes(question.column)), None)
            return [question for question in found if question.is_number or question.focus]

        def show(found: list[Question]) -> None:
            self._questions, at = [None, *found], int(bool(found) and not self._skipped)
            for number, question in enumerate(found, 1):
                if before and question.column is before.column and question.is_number >= before.is_number:
                    offered = [column.name for column in self._others(before)]
                    before.covariates = [name for name in before.covariates if name in offered]
                    self._questions[at := number] = before
            draft.question = self._questions[at]
            self.draw(at)

        self.screen.set_focus(self._outcomes)
        self._questions, draft.question = [None], None
        self.draw()
        self.wizard.work("Looking for outcomes", questions, show)

    def lead(self) -> Content:
        if question := self.draft.question:
            name = question.column.name + ("" if question.is_number else f" = {question.focus}")
            besides = f" and {counted(len(question.covariates), 'covariate')}" if question.covariates else ""
            return line("Predict ", (name, ACCENT), f" from the network{besides}.")
        if len(self._questions) == 1:
            return line("No column of persons or of a survey can be predicted, so go on.")
        return line("Without an outcome, networks are only described and compared by region.")

    def keys(self) -> list[Key]:
        does = {self._focus: "choose", self._covariates: "tick"}
        focused = self.screen.focused
        return [
            Key("space", self.pick, does[focused])
            if focused in (self._focus, self._covariates)
            else Key("up", partial(self.wizard.move, -1), "choose", "up/down"),
            Key("tab", self.screen.focus_next, "other lists" if self.draft.question else ""),
            Key("s", self._skip, "skip"),
            Key("enter", self.wizard.go_on, "next"),
        ]

    def draw(self, at: int | None = None) -> None:
        columns = [question.column for question in self._questions if question]
        names = widest((column.name for column in columns), (self.width + 5) * 4 // 7 - 25)
        rows = [
            line(
                fitted(column.name, names), (f"  {fitted(described(column), 12)}{column.filled:>5.0%}", MUTED)
            )
            for column in columns
        ]
        self._outcomes.fill([line(("(no outcome)", MUTED)), *rows], at)
        self._draw_question()

    def moved(self, rows: Rows) -> None:
        if rows is self._outcomes:
            self.draft.question, self._skipped = self._questions[rows.at], rows.at == 0
            self._draw_question(fresh=True)

    def pick(self) -> None:
        question, focused = self.draft.question, self.screen.focused
        if question and focused is self._focus:
            chosen = self._targets(question)[self._focus.at]
            question.is_number, question.focus = chosen is None, chosen
        elif question and focused is self._covariates and (others := self._others(question)):
            ticked = set(question.covariates) ^ {others[self._covariates.at].name}
            question.covariates = [column.name for column in others if column.name in ticked]
        self._draw_question()

    def _others(self, question: Question) -> list[Column]:
        return [column for column in variables(self.draft, *ATTRIBUTES) if column is not question.column]

    def _targets(self, question: Question) -> list[str | None]:
        """Return what can be explained: the column as a number (None), or one of its classes."""
        can_be_number = question_about(self.draft, question.column).is_number
        return [*([None] if can_be_number else []), *named_classes(question.column)]

    def _draw_question(self, *, fresh: bool = False) -> None:
        question, room = self.draft.question, (self.width + 5) * 3 // 7 - 10
        self._focus.disabled = self._covariates.disabled = question is None
        if question is None:
            self._focus.fill([])
            self._covariates.fill([])
            return
        targets, counts = self._targets(question), question.column.classes
        chosen = None if question.is_number else question.focus
        labels, rows = widest(filter(None, targets), room - 6), []
        bar = BAR if labels + BAR + 7 <= room else 0
        for target in targets:
            mark = tick(target == chosen, "()")
            if target is None:
                rows.append(line(mark, "as a number"))
                continue
            share = counts[target] / sum(counts.values())
            full = round(share * bar)
            rows.append(
                line(
                    mark,
                    fitted(target, labels),
                    f" {share:>4.0%} ",
                    ("█" * full, ACCENT),
                    ("░" * (bar - full), MUTED),
                )
            )
        self._focus.fill(rows, targets.index(chosen) if chosen in targets else 0)
        others = self._others(question)
        self._covariates.fill(
            [line(tick(column.name in question.covariates), fitted(column.name, room)) for column in others],
            0 if fresh else None,
        )

    def _skip(self) -> None:
        self.draft.question, self._skipped = None, True
        self.wizard.go_on()
