"""Messages name the command's options. A Python user is told the arguments for them."""

import re

_ARGUMENTS = {
    r"--overwrite": "overwrite=True",
    r"--verbatim": "verbatim=True",
    r"--allow-shrink": "allow_shrink=True",
    r"--no-sandbox": "sandbox=False",
    r"--refetch-listings": 'refetch="listings"',
    r"--partition-by day": 'partition_by="day"',
    r"--cluster DIR": 'client="DIR"',
    r"--with NAME=OTHER": "others={NAME: OTHER}",
    r"--output FILE": "the answer's `to_csv` or `to_parquet`",
    r"--(column|example)": r"`\1s`",
    r"--(page|url|wait)-(timeout|file|for)": r"`\1_\2`",
    r"--(browser|dedupe|exclude|format|include|key|page|repair|rows|table|tz|unnest)": r"`\1`",
}


def for_python(message: str) -> str:
    """`message` and its options' arguments. It may quote a page or a path, so it stays whole."""
    found = [
        f"{match[0]} is {match.expand(argument)}"
        for option, argument in _ARGUMENTS.items()
        for match in re.finditer(rf"(?<!\S){option}(?![\w-])", message)
    ]
    return f"{message} In Python, {' and '.join(dict.fromkeys(found))}." if found else message
