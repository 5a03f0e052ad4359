"""The main screen: each key goes through the table of actions, to what reads, runs, edits or exports."""

from functools import partial
from operator import call
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType

from engine.errors import InputError
from sessions.failures import failure_of
from tui.app.actions import ACTIONS, BY_CALL, EXPORT, PANES, SESSIONS
from tui.app.browsing import Option
from tui.app.dialogs import Prompt, Question, Reading
from tui.app.releasing import Releasing
from tui.draw.look import plain

if TYPE_CHECKING:
    from sessions.editing import Setting


class Workbench(Releasing):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.keys, f"do({a.call!r})", a.help, show=False, priority=True) for a in ACTIONS if a.keys
    ]

    async def action_do(self, name: str) -> None:
        action = BY_CALL[name]
        if action.kind == "changes" and self.player:
            self.say("A replay is read-only. Press b to leave it.")
            return
        if action.kind == "looks":
            self.record(name)
        await self.run_action(name)

    async def on_click(self, event: events.Click) -> None:
        if (number := event.style.meta.get("pane")) is not None:
            await self.action_do(f"pane({number})")
        elif (moment := event.style.meta.get("moment")) is not None:
            self.steer(lambda player: player.seek(moment))

    # Reading

    def action_help(self) -> None:
        from tui.app.readings import help_on

        pane = None if self.steps.has_focus else self.at.pane
        self.app.push_screen(
            Reading(f"Help: {'steps' if pane is None else PANES[pane]}", help_on(pane, self.appearance.look))
        )

    def action_log(self) -> None:
        from tui.app.readings import log_of

        self.app.push_screen(Reading("Log", log_of(self.run), from_end=True))

    def action_findings(self) -> None:
        from tui.app.readings import findings_of

        if self.status:
            self.in_background(partial(findings_of, self.status), lambda text: self._read("Findings", text))

    def action_palette(self) -> None:
        options: list[Option] = [
            (action.help, action.shown, partial(self.action_do, action.call))
            for action in ACTIONS
            if action.call != "palette"
        ]
        if self.status:
            from tui.app.panes import PANES as CONTENTS

            present = set(self.status.tables.names)
            options += [
                (f"{PANES[number]}: {view.title}", "view", partial(self.show_view, number, view.table))
                for number, pane in enumerate(CONTENTS)
                for view in pane.views
                if view.table in present
            ]
        self._ask("Commands and views", options, call)

    # Acting

    def action_run(self) -> None:
        if self.at.pane == EXPORT and not self.steps.has_focus:
            self.check_export()
        elif goal := self._goal():
            self._start("run", goal)
        else:
            self.say("There is nothing to run here; R runs the whole study.")

    def action_run_all(self) -> None:
        self._start("run_all", [])

    def _goal(self) -> list[str]:
        """Return the options of `run` for the selected step, or for all the views of the pane."""
        names = list(self.pane.content.views)
        if self.steps.has_focus and (step := self.steps.selected):
            names = list(step.tables[:1]) if step.is_placeholder else [step.name]
        return [word for name in names for word in ("--only", name)]

    def _start(self, action: str, options: list[str]) -> None:
        if self.run.is_live or self.desk.is_starting:
            self.say("A run is already going; x stops it.")
            return
        try:
            self.desk.start(options)
        except OSError as error:
            self._read("The run did not start", plain(failure_of(error)))
            return
        self.record(action, ", ".join(options[1::2]))
        self.say("Starting; the run goes on if you quit.")

    def action_stop(self) -> None:
        def stop_run(yes: bool | None) -> None:
            if yes:
                self.desk.stop(self.run)
                self.record("stop")
                self.say("Asked the run to stop.")

        def stop_export(yes: bool | None) -> None:
            if yes:
                self.exporter.stop()

        if self.exporter.is_busy:
            self.app.push_screen(Question("Stop the export?", "The stored results are kept."), stop_export)
        elif self.run.is_live or self.desk.is_starting:
            kept = "Finished steps are kept, and a long step goes on from its last checkpoint."
            self.app.push_screen(Question("Stop the run?", kept), stop_run)
        else:
            self.say("Nothing is running.")

    def action_command(self) -> None:
        content, command = self.pane.content, self.desk.command
        if self.player or self.at.pane == SESSIONS:
            commands = self.session_commands()
        elif self.at.pane == EXPORT:
            commands = self.export_commands()
        else:
            commands = {"To run this": command("run", *self._goal())}
            if content.table and not self.steps.has_focus:
                drawing = command("show", content.table, *content.options)
                commands["To draw this view; add --csv for its rows"] = drawing
            commands["To run everything"] = command("run")
        self._read(
            "The same, headless", plain("\n\n".join(f"{why}:\n{how}" for why, how in commands.items()))
        )

    def action_edit(self) -> None:
        from sessions.editing import settings_in
        from tui.app.panes import PANES as CONTENTS

        try:
            settings = settings_in(self.desk.study)
        except (InputError, OSError) as error:
            self._read("The settings cannot be edited", plain(failure_of(error)))
            return
        step = self.steps.selected if self.steps.has_focus else None
        pane = self.pane_of(step) if step else self.at.pane
        near = {SESSIONS: (), EXPORT: ("export",)}[pane] if pane >= SESSIONS else CONTENTS[pane].sections
        settings.sort(key=lambda setting: not setting.written)
        settings.sort(
            key=lambda setting: near.index(str(setting.place[0])) if setting.place[0] in near else len(near)
        )
        options = [(s.name, s.written or (f"({s.default})" if s.default else ""), s) for s in settings]
        self._ask("Settings; defaults are in brackets", options, self._edit)

    def _edit(self, setting: "Setting") -> None:
        from sessions.editing import change_setting

        def accept(typed: str) -> str | None:
            try:
                change_setting(self.desk.study, setting.place, typed)
            except (InputError, OSError) as error:
                return str(failure_of(error))
            self.record("edit", setting.name)
            self.say(
                f"Saved {setting.name}: {typed.strip() or 'the default'}."
                + (" The run in progress keeps the old value." if self.run.is_live else "")
            )
            return None

        default = f"the default, {setting.default}" if setting.default else "no value"
        about = f"{setting.about}\nSeparate several values with commas. Empty means {default}.".strip()
        self.app.push_screen(Prompt(setting.name, setting.written, about, accept))
