"""The wizard that makes a new study."""

from dataclasses import dataclass
from pathlib import Path

from textual.screen import Screen


@dataclass(frozen=True)
class WizardResult:
    study: Path
    run: bool


class Wizard(Screen[WizardResult | None]):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
