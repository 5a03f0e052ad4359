"""The embeddings that a study will make."""

from sessions.setup.estimates import planned
from sessions.study import Study


def embedding_names(study: Study) -> list[str]:
    """Return the names of the grid's embeddings, as `[explain]` and the result tables spell them.

    No large file is read, so the import may still add a layer, or drop a network without respondents.
    """
    steps = planned(study)[1].steps.values()
    return [str(step.labels["embedding"]) for step in steps if "embeddings" in step.tables]
