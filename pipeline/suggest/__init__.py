"""A spec from the values on one page.

`run` reads a `sample` of the source and has a `guarded` process do the `drafting`. For each field:

1. `occurrences`: where the value stands on the example page;
2. `propose`: selectors and regexes that read it there;
3. `rank`: which of those reads the other pages best, though nobody knows their answers.

`drafter` takes those steps. `repeated_items` decides on `rows`, and `conditions` keeps other pages
out of them. `jsonld`, `scripts` and `tables` supply the forms that are not selectors. The `draft`
gets a `trial` run and its `column_types`, and is printed by `yaml_text` or put into a spec by
`yaml_edits`.

`survey` sorts a sample into `kinds`, and finds `conditions` for each.
"""
