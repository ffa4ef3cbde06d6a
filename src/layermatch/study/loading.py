"""Reading a study file, and saying in plain words what is wrong with it."""

import tomllib
import typing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from layermatch.data.errors import InputError, reading, unknown
from layermatch.study.schema import Settings, Study


def load_study(path: Path) -> Study:
    with reading(path, "TOML"):
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise InputError(f"{path} is not a valid study:\n{problems}") from None


def _explain(problem: Any) -> str:
    place = [str(part) for part in problem["loc"] if isinstance(part, str)]
    if problem["type"] == "extra_forbidden":
        where = f"[{'.'.join(place[:-1])}] " if place[:-1] else ""
        return f"{where}{unknown('key', place[-1], _section_at(place[:-1]).model_fields)}"
    if problem["type"] == "missing":
        return f"{'.'.join(place)} is missing."
    if problem["type"] == "value_error":
        return f"[{'.'.join(place) or 'study'}] {problem['ctx']['error']}."
    return f"{'.'.join(place)}: {problem['msg']}, but is {problem['input']!r}."


def _section_at(place: list[str]) -> type[Settings]:
    """The settings class at a path of keys. Keys that are users' own names are passed over."""
    section: type[Settings] = Study
    keys = iter(place)
    for key in keys:
        annotation = section.model_fields[key].annotation
        if typing.get_origin(annotation) is dict:
            next(keys)
        options = typing.get_args(annotation) or (annotation,)
        section = next(o for o in options if isinstance(o, type) and issubclass(o, Settings))
    return section
