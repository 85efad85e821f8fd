"""Messages are written for a terminal. These say the same with the page's boxes and buttons."""

import re

_FORM = "in the job's form"
# tests/web/test_wording.py fails if a message no longer matches, or if a new one needs an entry.
REWORDINGS = {
    r"[Rr]un (again )?with --allow-shrink": f'tick "Allow shrinking" {_FORM}',
    r"Run with --overwrite": f'Tick "Overwrite" {_FORM}',
    r"run (again )?with --overwrite": f'tick "Overwrite" {_FORM}',
    r"the dataset with --overwrite": f'the dataset by ticking "Overwrite" {_FORM}',
    r"[Rr]un the same command( again)? to resume": "choose Resume",
    r"restore the files and run again": "restore the files and choose Update",
    r" List them with: pipeline problems .*": " They are listed under Problems.",
    r"choose the other columns with --column, or ": "",
    r"For other programs, pass --verbatim": "JSON Lines has them as they are",
    r"export to \.csv or \.jsonl": "download CSV or JSON Lines",
    r"For the latest changes, pass --since (\S+)": r"The latest changes were on \1.",
    r" Or compare two datasets: pipeline changes .*": "",
}


def for_the_page(message: str) -> str:
    """`message` without the options and commands that the page has controls for."""
    for terminal, page in REWORDINGS.items():
        message = re.sub(terminal, page, message)
    return message
