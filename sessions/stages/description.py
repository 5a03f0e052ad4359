"""The description of each outcome's respondents."""

from collections.abc import Mapping, Sequence

import polars as pl

from engine.reading.keys import rows_of
from sessions.stages.people import KEYS
from sessions.stages.respondents import COVARIATES, TARGET, Outcome
from sessions.steps import Job, Output, Plan, task


@task("network", version=1, tables=["sample_numbers", "sample_levels", "associations"])
def describe_sample(job: Job, *, name: str, respondents: Output, others: Mapping[str, Output]) -> None:
    """`others` are further outcomes, which join the associations for the persons who answered both."""
    from engine.prediction.description import associations, describe_levels, describe_numbers

    def answers(outcome: str, of: Output) -> pl.Series:
        return of.frame(TARGET).to_series().alias(f"{outcome} (outcome)")

    covariates = respondents.frame(COVARIATES) if respondents.has(COVARIATES) else pl.DataFrame()
    table, keys = pl.DataFrame([answers(name, respondents), *covariates]), respondents.frame(KEYS)["key"]
    job.table("sample_numbers", describe_numbers(table))
    job.table("sample_levels", describe_levels(table))
    further = [
        answers(other, of).gather(rows_of(keys, of.frame(KEYS)["key"])) for other, of in others.items()
    ]
    job.table("associations", associations(table.hstack(further)))


def plan_descriptions(plan: Plan, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        others = {
            other.name: other.respondents.output(KEYS, TARGET)
            for other in outcomes
            if other is not outcome and other.written.column not in outcome.written.covariates
        }
        respondents = outcome.respondents.output(KEYS, TARGET, COVARIATES)
        call = describe_sample(name=outcome.name, respondents=respondents, others=others)
        plan.add(f"describe respondents of {outcome.name}", call, {"outcome": outcome.name})
