"""What every benchmark shares: its options, a clock, and the table that it prints."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Options:
    jobs: int
    """Cores, for tiescope and its peer alike."""
    data: Path
    """The folder with the labelled networks."""
    seeds: int


@dataclass(frozen=True)
class Row:
    """One comparison. A benchmark is a module whose `run(options)` yields these."""

    case: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool

    def line(self) -> str:
        return _line(
            self.case, self.ours, self.peer, self.result, self.target, "met" if self.met else "MISSED"
        )


def _line(case: str, ours: str, peer: str, result: str, target: str, verdict: str) -> str:
    return f"{case:<44}{ours:>18}{peer:>18}{result:>9}{target:>9}  {verdict}".rstrip()


HEADER = _line("", "tiescope", "peer", "result", "target", "")


def timed(work: Callable[[], Answer]) -> tuple[Answer, float]:
    """Return the answer, and the seconds that it took."""
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def faster(case: str, ours: float, peer: float, unit: str, target: float) -> Row:
    """Compare two speeds, in `unit`, of which ours should be `target` times the peer's."""
    ratio = ours / peer
    return Row(
        case, f"{ours:.2f} {unit}", f"{peer:.2f} {unit}", f"{ratio:.1f}x", f"{target:g}x", ratio >= target
    )


def no_worse(case: str, ours: float, peer: float, margin: float) -> Row:
    """Compare two scores, of which ours may be at most `margin` lower."""
    return Row(
        case, f"{ours:.4f}", f"{peer:.4f}", f"{ours - peer:+.4f}", f"{-margin:+g}", ours >= peer - margin
    )
