"""A dataset's rows as one file. It is made first, so that a refusal can be shown in the page."""

import secrets
import tempfile
from pathlib import Path
from typing import Any, Literal

from pipeline.deliver.export import export
from pipeline.errors import UsageError
from pipeline.web.folder import Folder


class Downloads:
    """Files wait in a private temporary folder until they are fetched, or it is closed."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._waiting = tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True)
        self._files: dict[str, Path] = {}

    def export(
        self,
        out: str,
        format: Literal["xlsx", "csv", "jsonl"],
        unnest: str = "",
        columns: list[str] | None = None,
    ) -> dict[str, Any]:
        """Make the file, and give the ticket for it."""
        dataset, ticket = self._folder.tree(out, "output"), secrets.token_hex(12)
        file = Path(self._waiting.name, f"{ticket}.{format}")
        report = export(dataset, file, columns=columns or (), unnest=unnest or None)
        self._files[ticket] = file
        name, alerts = f"{dataset.name}.{format}", report.alerts()
        return {"ticket": ticket, "name": name, "alerts": alerts}

    def take(self, ticket: str) -> Path:
        """The ticket's file, which the caller deletes."""
        if (file := self._files.pop(ticket, None)) is None:
            raise UsageError("This download is over. Choose its format again on the job's page.")
        return file

    def close(self) -> None:
        """Delete the files that nobody fetched."""
        self._waiting.cleanup()
