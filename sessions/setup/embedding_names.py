"""The embeddings that a study will make."""

from sessions.planning import make_plan
from sessions.store import Workspace
from sessions.study import Study
from sessions.study_file import read_study


def embedding_names(study: Study) -> list[str]:
    """Return the names of the grid's embeddings, as `[explain]` and the result tables spell them.

    No large file is read, so the import may still add a layer, or drop a network without respondents.
    """
    steps = make_plan(
        read_study(study.path)[0], Workspace(study.workspace, defer_large=True, study=study.path)
    ).steps.values()
    return [str(step.labels["embedding"]) for step in steps if "embeddings" in step.tables]
