"""All the findings of a study."""

from collections.abc import Iterator

from sessions.findings.in_short import in_short
from sessions.findings.outcomes import outcome_findings
from sessions.findings.regions import community_findings, connectivity_findings, region_findings
from sessions.tables import Tables


def findings(tables: Tables) -> dict[str, list[str]]:
    """Return sentences by heading. Only tables that are up to date are spoken of."""
    found = {
        "In short": list(in_short(tables)),
        "Inputs": list(_doubts(tables)),
        "Networks": [*_networks(tables), *_dine_warnings(tables)],
    }
    for outcome in tables.rows("outcomes"):
        found[f"Outcome {outcome['outcome']}"] = list(outcome_findings(tables, outcome))
    found["Regions"] = list(region_findings(tables))
    found["Connectivity"] = list(connectivity_findings(tables))
    found["Communities"] = list(community_findings(tables))
    return {heading: sentences for heading, sentences in found.items() if sentences}


def _doubts(tables: Tables) -> Iterator[str]:
    for row in tables.rows("doubts"):
        yield f"Take care: {row['problem']} Fix: {row['fix']}"


def _networks(tables: Tables) -> Iterator[str]:
    for row in tables.rows("networks"):
        alone = f", {row['isolated']:,} of them without a tie," if row["isolated"] else ""
        yield f"{row['network']} has {row['persons']:,} persons{alone} and {row['ties']:,} ties."
        if row["unlisted"]:
            yield (
                f"{row['unlisted']:,} persons in its ties are not in the table of persons, or not kept by its"
                " where: they stay in the network, but not in results by attribute or region."
            )


def _dine_warnings(tables: Tables) -> Iterator[str]:
    for row in tables.rows("dine"):
        name = row["embedding"]
        if row["reconstruction"] > row["variance"] / 2:
            yield f"Take care: DINE lost over half the variance of {name}; more walks may help."
        if row["constant_dimensions"]:
            yield f"Take care: DINE left {row['constant_dimensions']} dimensions of {name} constant."
