"""A spec for a source, from no examples, from the values on one page, or from a dataset's.

`run` reads a `sample` of the source, and a `guarded` process makes a `draft` from it.

With no examples, `proposal` sorts the sample into `kinds`, `align` finds what varies in one kind's
template, and `table` makes fields of that. `repair` takes a dataset's values. Both know the values
on many pages, so `fitting` has only to find a selector that gives them.

Examples and clicks go to `drafting`. For each field:

1. `occurrences`: where the value stands on the example page;
2. `propose`: selectors and regexes that read it there;
3. `rank`: which of those reads the other pages best, though nobody knows their answers.

`drafter` takes those steps. `repeated_items` decides on `rows`, and `conditions` keeps other pages
out of them. `jsonld`, `scripts` and `tables` supply the forms that are not selectors. The `draft`
gets a `trial` run and its `column_types`, and is printed by `yaml_text` or put into a spec by
`yaml_edits`.

`survey` sorts a sample into `kinds`, and finds `conditions` for each.
"""
