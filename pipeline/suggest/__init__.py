"""A spec for a source, from no examples, from the values on one page, or from a dataset's.

`run` reads a `sample` of the source, and a `guarded` process makes a `draft` from it.

`align` lines up the pieces of pages or items as columns, and `fitting` makes a field of a column,
from `selectors` and `regexes`. The ways to suggest differ only in how they choose the columns:

- `proposal` sorts the sample into `kinds`, and `table` takes the best columns of one kind;
- `drafting` finds the `occurrences` of an example or a click, and `drafter` takes their column;
- `repair` takes a dataset's values.

`items` finds `rows`, and `conditions` keeps other pages out of them. `jsonld`, `scripts` and
`tables` supply the forms that are not selectors. The `draft` gets a `trial` run and its
`column_types`, and is printed by `yaml_text` or put into a spec by `yaml_edits`.

`survey` sorts a sample into `kinds`, and finds `conditions` for each.
"""
