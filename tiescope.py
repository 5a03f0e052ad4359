"""tiescope: what a person's place in a population's network says about an outcome.

study = tiescope.open("study.toml")
study.run()
study.table("scores")

vectors = tiescope.embed(graph, num_walks=40)
"""

from __future__ import annotations

import sys
from importlib import import_module, machinery, util
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from engine.errors import InputError
    from sessions.failures import StepsFailed
    from sessions.study import Study

__all__ = ["InputError", "StepsFailed", "Study", "compare", "embed", "main", "open"]

_HOMES = {"InputError": "engine.errors", "StepsFailed": "sessions.failures", "Study": "sessions.study"}


def open(path: str | PathLike[str], workspace: str | PathLike[str] | None = None) -> Study:
    """Open a study file. Its results are kept in `workspace`, by default NAME.tiescope beside it."""
    _claim_packages()
    from sessions.study import Study
    from tui.progress import watching

    return Study(Path(path).absolute(), Path(workspace).absolute() if workspace else None, watching)


def embed(
    ties: Any,
    *,
    source: str = "source",
    target: str = "target",
    seed: int = 1,
    dine: bool = False,
    jobs: int | None = None,
    scratch: str | PathLike[str] = ".",
    **settings: Any,
) -> pd.DataFrame:
    """Return a vector for each person, in the columns d0, d1, ...; one without ties has missing values.

    `ties` is a networkx graph, a square scipy sparse matrix, or a table or file with the columns `source`
    and `target`. Weights and directions are ignored. `settings` are the keys of a study's [[embeddings]].
    The network is stored under the folder `scratch` for the duration.
    """
    _claim_packages()
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from sessions.one_embedding import Request, embed_to_frame, settings_of

    request = Request(settings_of(settings, seed), seed, dine, cores, device=settings.get("device", "cpu"))
    return embed_to_frame(ties, source, target, Path(scratch), request)


def compare(scores: str | PathLike[str], *, paired: bool = False, jobs: int | None = None) -> pd.DataFrame:
    """Return the contrasts, or the paired verdicts, of a file with estimator, feature_set, fold and score."""
    _claim_packages()
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from sessions.comparing import compare_scores

    return compare_scores(Path(scores), paired=paired, cores=cores).to_pandas()


def main() -> None:
    """Run the command line."""
    _claim_packages()
    from tui.main import main

    main()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tiescope' has no attribute {name!r}")
    _claim_packages()
    return getattr(import_module(_HOMES[name]), name)


def _claim_packages() -> None:
    """Load our three packages from beside this file, even where the user has an engine.py of their own.

    It waits for first use, so that a script's own `import engine` gets its own file.
    """
    for name in ("engine", "sessions", "tui"):
        spec = machinery.PathFinder.find_spec(name, [str(Path(__file__).parent)])
        assert spec is not None
        assert spec.loader is not None
        if getattr(sys.modules.get(name), "__file__", None) != spec.origin:
            for loaded in [module for module in sys.modules if module.startswith(f"{name}.")]:
                del sys.modules[loaded]
            sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


if __name__ == "__main__":
    main()
