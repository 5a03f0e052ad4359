"""The section [export] of a study file."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from engine.disclosure.rules import RULE_SETS, Rules
from engine.errors import InputError, choose_from
from sessions.section_values import Section


class Export(Section):
    """What is written replaces the value in the set of rules."""

    rules: Literal["cbs", "denmark", "opensafely", "acro"] = "cbs"
    population: str | None = None
    min_persons: Annotated[int, Field(ge=1, le=100_000)] | None = None
    min_freedom: Annotated[int, Field(ge=0)] | None = None
    group_share: Annotated[float, Field(gt=0, le=1)] | None = None
    largest_share: Annotated[float, Field(gt=0, le=1)] | None = None
    top_two_share: Annotated[float, Field(ge=0, le=1)] | None = None
    rest_share: Annotated[float, Field(ge=0, le=1)] | None = None
    hide_zeros: bool | None = None
    round_to: Annotated[int, Field(ge=1)] | None = None
    mark_hidden: bool | None = None
    file_type: Literal["csv", "txt"] | None = None
    most_rows: Annotated[int, Field(ge=0)] | None = None
    most_bytes: Annotated[int, Field(ge=0)] | None = None

    def rules_of(self, name: str) -> Rules:
        if name not in RULE_SETS:
            raise InputError(f'There is no set of rules "{name}".', choose_from(name, RULE_SETS))
        written = {key: value for key in vars(Rules()) if (value := getattr(self, key)) is not None}
        return replace(RULE_SETS[name], **written)
