"""Parsing only what a spec can see, with exactly the answers of a full parse.

`anchors` says which elements a spec's selectors could match. `scan` copies those out of a page,
and says why the parser makes the same of them. `projector` puts the two together, and
`native` compiles and loads the scan.
"""
