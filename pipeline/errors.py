"""Errors that users see. Each message names the thing, the cause and the next step."""

from importlib import import_module
from types import ModuleType

from pipeline.credentials import hidden
from pipeline.option_names import for_python


class PipelineError(Exception):
    """Base of every error that this package raises on purpose."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(hidden(message))
        self.for_terminal = hidden(message)

    def __str__(self) -> str:
        return for_python(self.for_terminal)


class RunError(PipelineError):
    """A run did not finish. What it committed is kept, and running it again resumes."""


class UsageError(PipelineError, ValueError):
    """The request was refused, and no stored row was lost."""

    exit_status = 2


class SpecError(UsageError):
    """The spec is wrong. `at` holds the keys that lead to the wrong entry."""

    def __init__(self, message: str, at: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.at = at


class ShrinkError(UsageError):
    """A run would lose too much. `emptied` names the fields at fault, if the rows would stay."""

    def __init__(self, message: str, emptied: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.emptied = emptied


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs the package {error.name}, which is not installed. "
            f'In the html-pipeline folder, run: pip install ".[{extra}]"'
        ) from error
