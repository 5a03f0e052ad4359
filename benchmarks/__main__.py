"""Run the named benchmarks, or all. The exit status is 1 if a target is missed."""

import argparse
import importlib
import platform
import sys
from pathlib import Path

from benchmarks.measuring import HEADER, Options
from engine.threads import claim_cores

BENCHMARKS = (
    "deepwalk",
    "grid",
    "quality",
    "compiling",
    "line",
    "dine",
    "tuning",
    "tree_shap",
    "importing",
    "utility",
    "contacts",
    "consensus",
    "interface",
    "features",
    "scaling",
    "gpu",
)
"""Modules of this package, each with `run(options)`."""


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--jobs", type=int, default=2, help="cores for each side (default: 2)")
    parser.add_argument("--seeds", type=int, default=3, help="seeds for each quality score (default: 3)")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "data",
        help="folder with the labelled networks (default: ../shared/data)",
    )
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if min(given.jobs, given.seeds) < 1:
        parser.error("--jobs and --seeds must be 1 or more")
    options = Options(claim_cores(given.jobs), given.data, given.seeds)
    print(
        f"{options.jobs} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    )

    all_met = True
    for name in given.names or BENCHMARKS:
        benchmark = importlib.import_module(f"benchmarks.{name}")
        print(f"\n{name}: {str(benchmark.__doc__).splitlines()[0]}\n{HEADER}", flush=True)
        try:
            for row in benchmark.run(options):
                print(row.line(), flush=True)
                all_met &= row.met
        except FileNotFoundError as absent:
            print(f"Not finished; name the folder with the networks in --data. {absent}", file=sys.stderr)
            all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
