"""Messages name the command's options. A Python user is told the arguments for them."""

import re

_ARGUMENTS = {
    r"--overwrite --allow-shrink": "overwrite=True, allow_shrink=True",
    r"--(overwrite|verbatim)": r"\1=True",
    r"--allow-shrink": "allow_shrink=True",
    r"--no-sandbox": "sandbox=False",
    r"--refetch-listings": 'refetch="listings"',
    r"--key (\w+) --key (\w+)": r'key=["\1", "\2"]',
    r"--partition-by day": 'partition_by="day"',
    r"--cluster DIR": 'client="DIR"',
    r"--column": "`columns`",
    r"--(page|url|wait)-(timeout|file|for)": r"`\1_\2`",
    r"--(browser|exclude|format|include|key|table|tz|unnest)": r"`\1`",
}


def for_python(message: str) -> str:
    """`message` with Python's arguments in place of the command's options."""
    for option, argument in _ARGUMENTS.items():
        message = re.sub(rf"(?<!\S){option}(?![\w-])", argument, message)
    return message
