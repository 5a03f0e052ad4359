"""The command that writes each person's measures."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from tui.options import Jobs, StudyPath, Workspace


def persons(
    study: StudyPath,
    out: Annotated[
        Path, Option("--out", "-o", metavar="OUT", help="A .parquet, .csv, .sav (SPSS) or .dta (Stata) file.")
    ],
    outcome: Annotated[
        str | None, Option(metavar="NAME", help="Whose explained embedding.  [default: the only outcome]")
    ] = None,
    embedding: Annotated[
        str | None, Option(metavar="NAME", help="Another embedding, as the table embeddings names it.")
    ] = None,
    network: Annotated[
        str | None, Option(metavar="NAME", help="Which network.  [default: that of the embedding]")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="GROUPS",
            help="Any of vectors, dine, strength, degree and contacts, with commas between.  [default: all]",
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace OUT if it is there.")] = False,
    workspace: Workspace = None,
    jobs: Jobs = None,
) -> None:
    """Write each person's measures, for use inside the environment."""
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from sessions.persons_file import ORIENTED, write_persons
    from sessions.study import Study
    from tui.draw.look import plain
    from tui.progress import showing

    file = write_persons(
        Study(study, workspace),
        out,
        outcome=outcome,
        embedding=embedding,
        network=network,
        columns=[group.strip() for groups in columns or () for group in groups.split(",")],
        overwrite=overwrite,
        jobs=cores,
        stages=showing,
    )
    lines = [f'Wrote {file.persons:,} persons of "{file.network}" to {out}: {", ".join(file.groups)}.']
    if file.embedding:
        lines.append(f'The embedding is "{file.embedding}".')
    if file.oriented:
        lines.append(f"{ORIENTED} is {file.oriented}.")
    elif "strength" in file.groups:
        lines.append(f"There is no {ORIENTED}: that needs an --outcome whose explained embedding this is.")
    lines.append("This file is personal data. It must stay inside the secure environment.")
    print(plain("\n".join(lines)).plain)


COMMANDS: tuple[Callable[..., None], ...] = (persons,)
