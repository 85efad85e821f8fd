"""The time and memory that a page may take."""

from dataclasses import dataclass

from pipeline.errors import UsageError

DEFAULT_PAGE_TIMEOUT = 30.0


@dataclass(frozen=True)
class Limits:
    """What one page may take."""

    page_timeout: float = DEFAULT_PAGE_TIMEOUT
    memory: int | None = None
    """Bytes for each process. None takes a share of the worker's or the machine's memory."""

    @classmethod
    def of(cls, page_timeout: float, memory: int | str | None) -> "Limits":
        """Limits from what users write, such as `2GB`."""
        if not isinstance(memory, str):
            return cls(page_timeout, memory)
        from dask.utils import parse_bytes

        try:
            size = parse_bytes(memory)
        except ValueError:
            raise UsageError(
                f'The memory limit "{memory}" is not a size. Write it like 2GB.'
            ) from None
        return cls(page_timeout, size)

    def __post_init__(self) -> None:
        if not self.page_timeout > 0:
            raise UsageError("The page timeout must be a number of seconds above 0, such as 30.")
        if self.memory is not None and self.memory < 128 * 2**20:
            raise UsageError("The memory limit must be at least 128 MiB. Write it like 2GB.")

    def __str__(self) -> str:
        """Stored with a page that passed a limit, which is tried again under other limits."""
        return f"{self.page_timeout:g} s, {self.memory or 'default'} bytes"
