"""The one exception that stands for a user's mistake."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike
from os.path import islink, lexists
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be used. The message says where, what is wrong and what to do."""


class Problems:
    """Collects mistakes, so that a user hears of all of them at once."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    def attempt(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        with self.noting():
            return function(*args, **kwargs)
        return None

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found[str(error)] = None

    def error(self) -> InputError:
        listed = "".join(f"\n- {message}" for message in self.found)
        many = f"There are {len(self.found)} problems:{listed}"
        return InputError(many if len(self.found) > 1 else next(iter(self.found)))

    def raise_any(self) -> None:
        if self.found:
            raise self.error()


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one suggested."""
    valid = list(choices)
    nearest = get_close_matches(name, valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(valid)}.")


def refuse_taken(paths: Iterable[PathLike[str]]) -> None:
    if taken := [path for path in paths if lexists(path)]:
        raise InputError(f"{taken[0]} exists already. Name another --output.")


@contextmanager
def reading(path: str | PathLike[str], kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's `failures` on a damaged or foreign file into one error that names it."""
    failures += (OSError, EOFError, ValueError)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        hint = " It is a link to content that has not been fetched." if islink(path) else ""
        raise InputError(f"{path} does not exist.{hint}") from error
    except failures as error:
        raise InputError(f"{path} cannot be read as {kind}: {error}") from error


@contextmanager
def located(where: object) -> Iterator[None]:
    """Begin the message of any `InputError` in the block with `where`."""
    try:
        yield
    except InputError as error:
        if str(where) in str(error):
            raise
        raise InputError(f"{where}: {error}") from error
