"""Whether a file's keys are found where its role says that they should be."""

from sessions.setup.column_roles import in_regions, region_codes
from sessions.setup.draft import FLOWS, Draft, Holds, Input, Role
from sessions.setup.samples import Column

ENOUGH = 0.5


def links_of(draft: Draft, file: Input) -> list[tuple[bool, str]]:
    """Return sentences on the file's keys, each with whether it is good news."""
    found: list[tuple[bool, str]] = []
    persons = draft.table(Holds.PERSONS)
    ends = [column for role in (Role.SOURCE, Role.TARGET) for column in file.key(role)[-1:]]
    keys = file.key()[-1:]
    if file.holds == Holds.TIES:
        found += _among(ends, draft.table(Holds.OWN_PERSONS, network=file.network) or persons)
    elif file.holds == Holds.SURVEY and (links := draft.holding(Holds.LINK)):
        found += _among(keys, links, Role.SURVEY_KEY)
    elif file.holds in (Holds.SURVEY, Holds.LINK, Holds.PERSONS) and file not in persons[:1]:
        found += _among(keys, persons)
    if len(file.key()) == 1 and file.holds != Holds.LINK:
        unique = keys[0].is_unique
        found.append((unique, f"{'no' if unique else 'some'} rows have the same key in {keys[0].name}"))
    placed = (
        ends if file.holds in FLOWS else keys if file.holds == Holds.STATISTICS else file.columns(Role.REGION)
    )
    if placed and (codes := region_codes(draft)):
        share = min(in_regions(column, codes) for column in placed)
        found.append((share == 1, f"{_share(share)} region codes are in the table of regions"))
    return found


def _among(keys: list[Column], table: list[Input], role: Role = Role.KEY) -> list[tuple[bool, str]]:
    """The opening of a large table cannot show that a key is absent, so it gives no sentence."""
    if not (keys and table and table[0].sample.whole and table[0].key(role)):
        return []
    share = min(key.share_in(table[0].key(role)[-1]) for key in keys)
    sampled = "" if keys[0].whole else "sampled "
    return [(share >= ENOUGH, f"{_share(share)} {sampled}keys are in {table[0].sample.name}")]


def _share(share: float) -> str:
    return {0.0: "none of the", 1.0: "all"}.get(share, f"{min(max(share, 0.01), 0.99):.0%} of the")
