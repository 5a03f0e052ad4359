"""The section [export] of a study file."""

from typing import Literal

from sessions.section_values import Section


class Export(Section):
    rules: Literal["cbs", "denmark", "opensafely", "acro"] = "cbs"
