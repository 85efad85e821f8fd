"""Where the database is. No message from here repeats the URL, which may hold a password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.credentials import hidden
from pipeline.display import printable
from pipeline.errors import UsageError

VARIABLE = "PIPELINE_DATABASE_URL"
# The part after a plus is MongoDB's `srv`, or the driver that SQLAlchemy users name.
_URL = re.compile(r"(postgres(?:ql)?(?:\+\w+)?|mongodb(?:\+srv)?)://(.*)", re.IGNORECASE)
_MESSAGE_LENGTH = 600
ENCODING_ADVICE = (
    "In a user name, password or option, write @ as %40, / as %2F, ? as %3F and % as %25."
)


@dataclass(frozen=True)
class Address:
    """A database's URL."""

    url: str = field(repr=False)

    @property
    def is_mongodb(self) -> bool:
        return self.url.startswith("mongodb")

    def hide(self, message: object) -> str:
        """A driver's message on one line, without the URL's secrets. It may quote a page."""
        text = hidden(str(message), self.url)
        return printable(" ".join(text.split()).rstrip("."), _MESSAGE_LENGTH)


def is_database_url(text: object) -> bool:
    """Whether `text` must be kept out of messages."""
    return bool(_URL.search(str(text)))


def find_address(url: str | None, file: str | os.PathLike[str] | None = None) -> Address:
    """The URL as given, or else from the file, or else from the environment."""
    if url and file:
        raise UsageError("Both a URL and a file with one are given. Leave one out.")
    text = (_read(file) if file else url or os.environ.get(VARIABLE, "")).strip()
    if not text and not file:
        raise UsageError(f"No database is named. Give its URL or --url-file, or set {VARIABLE}.")
    if not (found := _URL.fullmatch(text.strip("\"'"))):
        raise UsageError(
            f"{file or ('The database URL' if url else VARIABLE)} must be one line such as "
            "postgresql://user@host/database or mongodb://user@host/database."
        )
    scheme, rest = found[1].lower(), found[2]
    # A driver would take part of such a password for the host, look it up, and print it.
    if re.search("[@/?]", rest.rpartition("@")[0]):
        raise UsageError(f"It is unclear where the database URL's host begins. {ENCODING_ADVICE}")
    return Address(f"{scheme if scheme.startswith('mongodb') else 'postgresql'}://{rest}")


def _read(file: str | os.PathLike[str]) -> str:
    if is_database_url(file):
        raise UsageError("--url-file takes the name of a file. Give a URL itself after OUT.")
    try:
        return Path(file).expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
