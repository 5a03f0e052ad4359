"""The result tables of a plan, put together from the rows of its steps."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from engine.errors import InputError, choose_from
from sessions.curves import Curves
from sessions.steps import Labels, table_file
from sessions.store import Result

Row = dict[str, Any]

DESCRIPTIONS = {
    "networks": "persons and ties in each network",
    "layers": "ties in each layer",
    "relations": "ties of each relation type",
    "degrees": "persons by their number of ties",
    "inputs": "the files that were read, and their rows: used, or dropped and why",
    "doubts": "columns that may not hold what they are used as",
    "linkage": "persons left after each join and filter",
    "outcomes": "who is analysed for each outcome",
    "classes": "persons in each class of an outcome",
    "answers": "the class that each raw answer falls in",
    "attrition": "each outcome's distribution before and after linking",
    "coverage": "respondents who have a tie in each network",
    "covariates": "whether each covariate is used as a number or as categories",
    "sample_numbers": "mean and sd of the respondents' numeric variables",
    "sample_levels": "respondents at each level of their categorical variables",
    "associations": "how the covariates and outcomes go together",
    "embedding_coverage": "respondents who have a vector in each embedding",
    "embeddings": "the embeddings and their settings",
    "dine": "DINE's losses, and the correlation between dimensions",
    "scores": "each model's score in each outer fold",
    "other_scores": "further measures of each model in each outer fold",
    "trials": "every tuning trial",
    "verdicts": "paired differences between feature sets",
    "ladder": "what each baseline adds to those below, and embeddings to all",
    "layer_ranking": "which layers carry the prediction",
    "leaderboard": "every model by its mean score",
    "hyperparameters": "the search spaces, and the values chosen in each fold",
    "score_summary": "the mean score of each feature set",
    "factor_verdicts": "paired differences between the levels of each factor of the grid",
    "contrasts": "the same by the embedding study's beta regression",
    "predictive_check": "scores simulated from that regression, beside the observed ones",
    "explained": "the models that were chosen to explain",
    "importance": "SHAP importance of each predictor",
    "shap_deciles": "mean SHAP value and predictor value by tenth",
    "selected": "the dimension that matters most, and its direction",
    "example_tie": "how edge utility follows from one made-up tie's two vectors",
    "utility": "edge utility by relation type",
    "utility_histogram": "the distribution of edge utility",
    "utility_deciles": "mean edge utility by tenth of the ties",
    "utility_by_difference": "edge utility by how much a tie's two persons differ",
    "utility_by_difference_deciles": "the same by tenth of the ties",
    "strength": "person strength by level of each attribute",
    "strength_correlations": "Pearson r of person strength with numeric attributes",
    "stability": "which patterns of utility and strength recur over seeds",
    "stability_dimensions": "the dimension that each seed selects",
    "sensitivity": "how far the second-best model gives the same patterns",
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
MANY_PARTS, FILE = 16, "\0file"


class Contribution(Protocol):
    """A step, planned or past."""

    @property
    def tables(self) -> Sequence[str]: ...
    @property
    def labels(self) -> Labels: ...
    @property
    def result(self) -> Result | None: ...


class Tables:
    """From a plan's steps, only results that match the study and its inputs as they are now are read.

    With `partial`, an unfinished table counts as current and gives the rows that it has so far.
    `before` lends the frames that it has already read.
    """

    def __init__(
        self, steps: Iterable[Contribution], *, partial: bool = False, before: "Tables | None" = None
    ) -> None:
        self._partial = partial
        self._declared: dict[str, list[Contribution]] = {name: [] for name in DESCRIPTIONS}
        for step in steps:
            for name in step.tables:
                self._declared[name].append(step)
        self._parts: dict[str, tuple[list[tuple[Labels, Path]], int]] = {}
        self._frames: dict[str, pl.DataFrame] = {}
        for name, frame in list(before._frames.items()) if before else ():
            if before and before._found(name) == self._found(name):
                self._frames[name] = frame

    @staticmethod
    def of(frames: Mapping[str, pl.DataFrame]) -> "Tables":
        """Return tables that come from no workspace, such as those of an export."""
        return _Given(frames)

    @property
    def names(self) -> list[str]:
        """The tables that this study has, or will have."""
        return [name for name in DESCRIPTIONS if any(self._found(name))]

    def pending(self, name: str) -> int:
        """Return how many steps must still run before the table is whole."""
        return self._found(name)[1]

    def is_current(self, name: str) -> bool:
        parts, pending = self._found(name)
        return bool(parts) and (self._partial or not pending)

    def _found(self, name: str) -> tuple[list[tuple[Labels, Path]], int]:
        """Return the stored parts of a table, and the number still to come."""
        if name not in self._parts:
            steps, file = self._declared[name], table_file(name)
            parts = [
                (s.labels, s.result.folder / file) for s in steps if s.result and file in s.result.digests
            ]
            self._parts[name] = parts, sum(not step.result for step in steps)
        return self._parts[name]

    def __getitem__(self, name: str) -> pl.DataFrame:
        """Return the whole table, or refuse."""
        if name not in self._frames:
            self._frames[name] = self.scan(name, partial=self._partial).collect()
        return self._frames[name]

    def scan(self, name: str, *, partial: bool = False) -> pl.LazyFrame:
        """Return the table unread. With `partial`, an unfinished one gives the rows that are current."""
        if name not in DESCRIPTIONS or not any(self._found(name)):
            known = "This study gives no table" if name in DESCRIPTIONS else "There is no table"
            raise InputError(f'{known} "{name}".', choose_from(name, self.names))
        if self.pending(name) and not partial:
            raise InputError(
                f'The table "{name}" is not up to date: the study or an input has changed since the last '
                "run, or no run has finished it.",
                "run the study, with the same --workspace. --partial (in Python, partial=True) gives the "
                "rows that are current.",
            )
        parts = self._found(name)[0]
        if len(parts) > MANY_PARTS:
            return _read_together(parts).lazy()
        scans = [
            pl.scan_parquet(path, glob=False).select(
                *(pl.lit(value, _label_type(label)).alias(label) for label, value in labels.items()), pl.all()
            )
            for labels, path in parts
        ]
        return pl.concat(scans, how="diagonal_relaxed") if scans else pl.LazyFrame()

    def about(self, name: str, /, **values: object) -> pl.DataFrame:
        """Return the rows with these values; none if the table is absent or not current."""
        if not self.is_current(name):
            return pl.DataFrame()
        return self[name].filter(
            True, *(pl.col(column).eq_missing(value) for column, value in values.items())
        )

    def curves(self, name: str, /, **labels: object) -> Curves:
        """Return the course of the measures, such as the loss, of the step that gave a table these rows."""
        steps = (step for step in self._declared[name] if labels.items() <= step.labels.items())
        return next((step.result.curves() for step in steps if step.result), {})

    def rows(self, name: str, /, **values: object) -> list[Row]:
        return self.about(name, **values).to_dicts()


class _Given(Tables):
    def __init__(self, frames: Mapping[str, pl.DataFrame]) -> None:
        super().__init__([])
        self._frames = dict(frames)

    @property
    def names(self) -> list[str]:
        return [name for name in DESCRIPTIONS if name in self._frames]

    def pending(self, name: str) -> int:
        return 0

    def is_current(self, name: str) -> bool:
        return name in self._frames

    def scan(self, name: str, *, partial: bool = False) -> pl.LazyFrame:
        return self._frames[name].lazy()


def _label_type(label: str) -> type[pl.DataType]:
    return pl.Boolean if label == "dine" else pl.String


def _read_together(parts: Sequence[tuple[Labels, Path]]) -> pl.DataFrame:
    """A grid's parts are small and many, and polars took 48 s over a union of 2,000 scans.

    This needs every part of a table to have the same types, also where a column is empty.
    """
    files = list(dict.fromkeys(path for _, path in parts))
    rows = pl.scan_parquet(files, glob=False, include_file_paths=FILE).collect()
    # polars respells paths, but the folder, which is the result's key, is enough to tell them apart.
    rows = rows.with_columns(pl.col(FILE).str.extract(r"(\w+)[/\\][^/\\]+$"))
    schema = {label: _label_type(label) for label in parts[0][0]} | {FILE: pl.String}
    labels = pl.DataFrame([{**labels, FILE: path.parent.name} for labels, path in parts], schema)
    return labels.join(rows, on=FILE, maintain_order="left_right").drop(FILE)
