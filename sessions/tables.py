"""The result tables of a plan, put together from the rows of its steps."""

from typing import Any

import polars as pl

from engine.errors import InputError, choose_from
from sessions.steps import Plan, Step, table_file

Row = dict[str, Any]

DESCRIPTIONS = {
    "networks": "persons and ties in each network",
    "layers": "ties in each layer",
    "relations": "ties of each relation type",
    "linkage": "persons left after each join and filter",
    "outcomes": "who is analysed for each outcome",
    "classes": "persons in each class of an outcome",
    "coverage": "respondents who have a tie in each network",
    "embeddings": "the embeddings and their settings",
    "dine": "DINE's losses, and the correlation between dimensions",
    "scores": "each model's score in each outer fold",
    "other_scores": "further measures of each model in each outer fold",
    "trials": "every tuning trial",
    "verdicts": "paired differences between feature sets",
    "explained": "the model that was chosen to explain",
    "importance": "SHAP importance of each predictor",
    "shap_deciles": "mean SHAP value and predictor value by tenth",
    "selected": "the dimension that matters most, and its direction",
    "utility": "edge utility by relation type",
    "utility_histogram": "the distribution of edge utility",
    "utility_deciles": "mean edge utility by tenth of the ties",
    "strength": "person strength by level of each attribute",
    "strength_correlations": "Pearson r of person strength with numeric attributes",
    "regions": "the regions, their parents and centroids",
    "region_shapes": "the outlines that the maps draw",
    "region_networks": "each network's persons and ties by region",
    "region_coverage": "which regions are compared, and why others are not",
    "region_strength": "Q, the summed utility of each region's pairs",
    "region_correlations": "what Q and the regional outcome correlate with",
    "region_pair_extremes": "the top and bottom 1% of region pairs by utility",
    "connectivity": "Count, SCI and DSCI of each pair of regions with ties",
    "heaviest_pairs": "the 500 heaviest pairs in each weighting",
    "decay": "how fast ties thin out with distance",
    "decay_bins": "mean SCI in each bin of distance",
    "similarity": "correlation of log weights between networks",
    "similarity_by_distance": "the same for DSCI, by range of distance",
    "similarity_scatter": "pairs by their weights in two networks",
    "communities": "each region's community, and how sure it is",
    "community_profiles": "each community's size and largest regions",
    "consensus": "modularity and rounds of each consensus",
    "ami": "how alike the partitions are",
}
LABEL_TYPES = {"dine": pl.Boolean}


class Tables:
    """Only results that match the study and its inputs as they are now are ever read."""

    def __init__(self, plan: Plan) -> None:
        self._steps: dict[str, list[Step]] = {name: [] for name in DESCRIPTIONS}
        for step in plan.steps.values():
            for name in step.tables:
                if not step.result or table_file(name) in step.result.digests:
                    self._steps[name].append(step)
        self._frames: dict[str, pl.DataFrame] = {}

    @property
    def names(self) -> list[str]:
        """The tables that this study has, or will have."""
        return [name for name, steps in self._steps.items() if steps]

    def pending(self, name: str) -> int:
        """Return how many steps must still run before the table is whole."""
        return sum(not step.result for step in self._steps[name])

    def is_current(self, name: str) -> bool:
        return bool(self._steps[name]) and not self.pending(name)

    def __getitem__(self, name: str) -> pl.DataFrame:
        """Return the whole table, or refuse."""
        if name not in self._frames:
            self._frames[name] = self.scan(name).collect()
        return self._frames[name]

    def scan(self, name: str, *, partial: bool = False) -> pl.LazyFrame:
        """Return the table unread. With `partial`, an unfinished one gives the rows that are current."""
        if name not in self.names:
            known = "This study gives no table" if name in DESCRIPTIONS else "There is no table"
            raise InputError(f'{known} "{name}".', choose_from(name, self.names))
        if self.pending(name) and not partial:
            raise InputError(
                f'The table "{name}" is not up to date: the study or an input has changed since the last '
                "run, or no run has finished it.",
                "run the study, with the same --workspace. --partial (in Python, partial=True) gives the "
                "rows that are current.",
            )
        parts = [
            pl.scan_parquet(step.result.folder / table_file(name), glob=False).select(
                *(
                    pl.lit(value, LABEL_TYPES.get(label, pl.String)).alias(label)
                    for label, value in step.labels.items()
                ),
                pl.all(),
            )
            for step in self._steps[name]
            if step.result
        ]
        return pl.concat(parts, how="diagonal_relaxed") if parts else pl.LazyFrame()

    def about(self, name: str, /, **values: object) -> pl.DataFrame:
        """Return the rows with these values; none if the table is absent or not current."""
        if not self.is_current(name):
            return pl.DataFrame()
        return self[name].filter(
            True, *(pl.col(column).eq_missing(value) for column, value in values.items())
        )

    def rows(self, name: str, /, **values: object) -> list[Row]:
        return self.about(name, **values).to_dicts()
