"""What the keys of a study file may hold: lists, codes and files."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from engine.errors import choose_from
from sessions.places import as_path, missing_file_fix, named_by

T = TypeVar("T")


def refusal(problem: str, fix: str) -> PydanticCustomError:
    """Return an error for pydantic to collect; it adds the place."""
    return PydanticCustomError("refused", "{problem}", {"problem": problem, "fix": fix})


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[T]) -> list[T]:
    if repeated := [value for at, value in enumerate(values) if value in values[:at]]:
        raise refusal(f"{repeated[0]} is listed twice", "list it once.")
    return values


def _code(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise refusal("this is neither a number nor text", 'write a code such as 1 or "yes".')
    return str(value)


def _places(value: object, info: ValidationInfo) -> list[Path]:
    """Return the files or folders that paths name and the files that patterns do, from the study's folder."""
    assert info.context is not None
    found: list[Path] = []
    for text in value if isinstance(value, list) and value else [value]:
        if not isinstance(text, str) or not text or "\0" in text:
            raise refusal("this is not a path", 'write a path in quotes, such as "ties.csv".')
        if not (matches := named_by(text, info.context["folder"])):
            path = info.context["folder"] / as_path(text)
            raise refusal(f"there is no file {path}", missing_file_fix(path))
        found += matches
    return list(dict.fromkeys(found))


def only_files(places: list[Path]) -> list[Path]:
    for place in filter(Path.is_dir, places):
        raise refusal(f"there is no file {place}", missing_file_fix(place))
    return places


def _file(value: object, info: ValidationInfo) -> Path:
    first, *more = only_files(_places(value, info))
    if more:
        raise refusal(f"this names {len(more) + 1} files", "name one file, and add others with join.")
    return first


Many = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]
"""One value or a list."""
Some = Annotated[Many[T], Field(min_length=1)]
Code = Annotated[str, PlainValidator(_code)]
File = Annotated[Path, PlainValidator(_file)]
Files = Annotated[list[Path], PlainValidator(_places), AfterValidator(only_files)]
Places = Annotated[list[Path], PlainValidator(_places)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                raise refusal(f'unknown key "{key}"', choose_from(key, cls.model_fields))
        return written
