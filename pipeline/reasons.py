"""Why a problem was recorded. Code goes by these, and messages are for people.

Datasets store them, so none is ever renamed. docs/dataset.md explains each.
"""

from typing import Literal

Reason = Literal[
    # The site's answer.
    "gone", "redirect", "not_served", "revisit",
    # The saved file.
    "not_a_page", "download", "empty", "unreadable", "damaged", "too_large",
    # The spec.
    "no_match", "no_rows", "required", "bad_value", "no_column", "guessed_encoding",
    # The process that read the page.
    "error", "missing_module", "timeout", "memory", "crash", "killed",
]  # fmt: skip

# The report counts the skipped archives of a site under these words.
DOWNLOAD = "a download"

# The kinds of problem that have only one reason.
REASON_OF_KIND: dict[str, Reason] = {
    "row": "required",
    "value": "bad_value",
    "header": "no_column",
    "encoding": "guessed_encoding",
}
