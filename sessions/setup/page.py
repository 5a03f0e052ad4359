"""The lines of a study file in the making."""

import os
import re
import textwrap
from pathlib import Path

from sessions.setup.draft import Input, Role
from sessions.toml_text import toml_key, toml_value

WIDTH = 110
CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Page:
    def __init__(self, folder: Path) -> None:
        self.lines: list[str] = []
        self._folder = folder.resolve()

    def path(self, file: Input | Path) -> str:
        path = file if isinstance(file, Path) else file.sample.path
        path = path.parent.resolve() / path.name
        same_drive = path.anchor == self._folder.anchor
        return (Path(os.path.relpath(path, self._folder)) if same_drive else path).as_posix()

    def form(self, file: Input) -> None:
        for key, value in form_of(file).items():
            self.set(key, value, "the file has no header, so any names will do" if key == "columns" else "")

    def comment(self, text: str) -> None:
        self.lines += [
            f"# {line}" for line in textwrap.wrap(CONTROL.sub(" ", text), WIDTH - 2, break_long_words=False)
        ]

    def section(self, *parts: str) -> None:
        self.lines += ["", f"[{'.'.join(map(toml_key, parts))}]"]

    def set(self, key: str, value: object, remark: str = "") -> None:
        """Add a setting, unless it is empty."""
        if value in (None, [], {}):
            return
        lines = [f"{toml_key(key)} = {toml_value(value)}"]
        if len(lines[0]) > WIDTH and isinstance(value, list):
            lines = [f"{toml_key(key)} = [", "   "]
            for item in map(toml_value, value):
                if lines[-1].strip() and len(lines[-1]) + len(item) + 2 > WIDTH:
                    lines.append("   ")
                lines[-1] += f" {item},"
            lines.append("]")
        if len(lines[0]) + len(remark) + 4 > WIDTH:
            self.comment(remark)
        elif remark:
            lines[0] += f"  # {remark}"
        self.lines += lines


def code_of(label: str) -> str | int:
    return int(label) if re.fullmatch(r"-?[1-9]\d{0,14}|0", label) else label


def one_or_more(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def key_of(file: Input, role: Role = Role.KEY) -> str | list[str]:
    return one_or_more([column.name for column in file.key(role)])


def form_of(file: Input) -> dict[str, object]:
    return {key: value for key, value in vars(file.sample.form).items() if value}
