import json

import pytest

from pipeline import Field, Spec, SpecError
from pipeline.api.run import checked_spec


def load(tmp_path, text):
    path = tmp_path / "shop.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return checked_spec(path)


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ("fields:\n  title: h1\n  price: #price\n", 3, 'write "#price"'),
        ("fields:\n  price: div #price\n", 2, 'write "div #price"'),
        ("fields:\n  price:\n    css: #price\n", 3, 'write "#price"'),
        ("require: #main\nfields:\n  a: h1\n", 1, 'write "#main"'),
        ("feilds:\n  a: h1\n", 1, 'Did you mean "fields"'),
        ("fields:\n  a:\n    css: h1\n    mnay: true\n", 4, 'Did you mean "many"'),
        ("fields:\n  a: {css: a, attr: href}\n", 2, "a::attr(href)"),
        ("fields:\n  a: h1\n  a: h2\n", 3, "first on line 2"),
        ("fields:\n  a: h1\n  A: h2\n", 3, "Rename it"),
        ("fields:\n  _path: h1\n", 2, "Rename it"),
        ("fields:\n  a: h1\n  b: 'p >'\n", 3, "invalid CSS"),
        ("fields:\n  a: h1\n  b: 'p::before'\n", 3, "invalid CSS"),
        ("fields:\n  a: '//p['\n", 2, "invalid XPath"),
        ("fields:\n  a: '//p[contain(., \"x\")]'\n", 2, "unknown function"),
        ("fields:\n  a: '//p[contains(.)]'\n", 2, "invalid XPath"),
        ("fields:\n  a: {css: p, regex: '('}\n", 2, "regular expression"),
        ("fields:\n  a: {css: p, type: flaot}\n", 2, 'Did you mean "float"'),
        ("fields:\n  a: {css: p, many: perhaps}\n", 2, "true or false"),
        ("fields:\n  a: {css: p, min_fill: 95}\n", 2, "from 0 to 1"),
        ("fields:\n  a: {css: p, xpath: //p}\n", 2, "Keep one"),
        ("rows: li\nfields:\n  a: //h2\n", 3, "`.//h2` to search the row, or add `page: true`"),
        ("rows: li\nfields:\n  a: normalize-space(//h2)\n", 3, "`normalize-space(.//h2)`"),
        ("rows: li\nfields:\n  a: //h2 | .//b\n", 3, "page: true"),
        ("rows: li::text\nfields:\n  a: b\n", 1, "must select elements"),
        ("rows: //li/@id\nfields:\n  a: b\n", 1, "must select elements"),
        ("partition_by: [categry]\nfields:\n  category: b\n", 1, 'Did you mean "category"'),
        ("encoding: klingon\nfields:\n  a: b\n", 1, "such as utf-8"),
        ("fields:\n\ta: h1\n", 2, "spaces, not tabs"),
        ("fields:\n  a: [itemprop=sku] b\n", 2, "quotes"),
        ("fields:\n  a: [itemprop=sku]\n", 2, "quotes"),
        ("fields:\n  a: {function: 'nowhere:f'}\n", 2, "cannot be loaded"),
        ("", 1, "fields"),
        ("locale:\xa0de\nfields:\n  a: b\n", 2, "no-break spaces"),
        ("```yaml\nfields:\n  a: b\n```\n", 1, "Remove the ```"),
        ("locale: german\nfields:\n  a: b\n", 1, "de_DE"),
        ("fields:\n  a: {css: p, type: datetime, timezone: Berlin}\n", 2, "Europe/Berlin"),
        ("fields:\n  a: {css: p, type: date, format: dd/MM/yyyy}\n", 2, "%d.%m.%Y"),
        ("fields:\n  a:\n    css: p\n    type: date\n    format: %Y\n", 5, "quotes"),
        ("fields:\n  a: {css: p, format: '%Y'}\n", 2, "type date"),
        ("fields:\n  a: {jsonld: price}\n", 2, "Product.price"),
        ("fields:\n  a: {jsonld: $.offers..price}\n", 2, "Product.offers.price"),
        ("fields:\n  a: {css: p, mentions: PayPal}\n", 2, "[list] or a file"),
        ("fields:\n  a: {css: p, mentions: []}\n", 2, "List the names"),
        ("fields:\n  a: {css: p, type: date, format: '%Y %H %p'}\n", 2, "Write %I"),
        ("fields:\n  a: {css: p, type: date, format: '%Y %I'}\n", 2, "Add %p"),
        ("fields:\n  a: {css: p, type: date, format: '%Y %W'}\n", 2, "weekday"),
        ("fields:\n  a: {css: p, regex: 'a{99999999999}'}\n", 2, "regular expression"),
        ("fields:\n  a: '//p[matches(., \"(\")]'\n", 2, "invalid XPath"),
        ("fields:\n  a: a[rel=“next”]\n", 2, "curly quote"),
        ("fields:\n  a: ul\xa0li\n", 2, "no-break space"),
        ("fields:\n  [a]: b\n", 2, "not text"),
        ("rows: //li/node()\nfields:\n  a: b\n", 1, "must select elements"),
        ("rows: //li/@id | //li\nfields:\n  a: b\n", 1, "must select elements"),
        ("preset: products\n", 1, 'Did you mean "product"'),
        ("preset: product\nrows: li\n", 1, "Remove rows"),
    ],
)
def test_a_wrong_spec_is_refused_with_line_and_remedy(tmp_path, text, line, remedy):
    with pytest.raises(SpecError) as refusal:
        load(tmp_path, text)
    assert f"shop.yaml:{line}: " in str(refusal.value)
    assert remedy in str(refusal.value)


def test_words_that_yaml_takes_for_booleans_or_numbers_stay_text(tmp_path):
    spec = load(tmp_path, "include: 2024\nfields:\n  on: b\n  no: i\n  010: u  # a comment\n")
    assert list(spec.fields) == ["on", "no", "010"]
    assert spec.include == ("2024",)


def test_columns_without_fields_are_told_where_to_go():
    with pytest.raises(SpecError, match="Put the columns under"):
        Spec.of({"title": "h1", "price": ".price"})


def test_the_locale_no_is_norwegian(tmp_path):
    assert load(tmp_path, "locale: no\nfields:\n  a: b\n").locale == "no"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_is_the_same_spec(tmp_path, encoding):
    text = "fields:\r\n  größe: 'td:contains(\"Größe\")'\r\n"
    assert load(tmp_path, text.encode(encoding)) == Spec({"größe": 'td:contains("Größe")'})


def test_a_spec_in_an_unnamed_encoding_is_not_guessed_at(tmp_path):
    with pytest.raises(SpecError, match=r"shop.yaml:2: .*Save the file as UTF-8"):
        load(tmp_path, "fields:\n  größe: b\n".encode("cp1252"))


def test_yaml_dict_and_objects_are_one_model(tmp_path):
    text = "rows: li\nfields:\n  a: h1\n  b: {css: [.x, .y], type: int, many: yes}\n"
    entry = {"css": [".x", ".y"], "type": "int", "many": True}
    fallbacks = Field(first_of=[Field(css=".x"), Field(css=".y")], type="int", many=True)
    assert (
        load(tmp_path, text)
        == Spec.from_dict({"rows": "li", "fields": {"a": "h1", "b": entry}})
        == Spec({"a": Field("h1"), "b": fallbacks}, rows="li")
    )


def test_json_as_programs_write_it(tmp_path):
    fields = {
        "a": {"css": "p", "regex": None, "mentions": ["😀"]},
        "b": {"css": "p", "regex": "null"},
    }
    text = json.dumps({"rows": None, "fields": fields}, indent="\t")
    assert load(tmp_path, text) == Spec(fields)


def test_one_fallback_needs_no_list(tmp_path):
    assert load(tmp_path, "fields:\n  a: {first_of: h1}\n") == Spec({"a": ["h1"]})


def test_fields_can_share_keys_through_anchors(tmp_path):
    text = "fields:\n  a: &a {css: p}\n  b: &b {css: i, type: int}\n  c: {<<: [*a, *b]}\n"
    assert load(tmp_path, text).fields["c"] == Field(css="p", type="int")


def test_an_alias_bomb_is_refused(tmp_path):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(SpecError, match="aliases"):
        load(tmp_path, "\n".join(["a0: &a0 [x]", *lines]))


@pytest.mark.parametrize(
    ("keys", "naming"),
    [
        ("pairs: dl\n    label: Item #", "write 'Item #'"),
        ("pairs: dl\n    label:\n    - Item #1", "write 'Item #1'"),
        ("column: Order #ID", "write 'Order #ID'"),
        ("css: p\n    regex: Order #(\\d+)", "write 'Order #(\\d+)'"),
        ('css: p\n    regex: "\\bOak\\b"', "backspace"),
        ("{pairs: table, dl}", "follows a comma"),
        ("{column: No #1}", "a # starts a comment"),
        ("css: p\n---", "Remove the --- line"),
    ],
)
def test_a_value_that_yaml_would_cut_or_change_is_refused(tmp_path, keys, naming):
    (path := tmp_path / "spec.yaml").write_text(f"rows: tr\nfields:\n  a:\n    {keys}\n")
    with pytest.raises(SpecError) as caught:
        Spec.load(path)
    assert naming in str(caught.value)


def test_null_unsets_a_merged_key_and_comments_stay_comments(tmp_path):
    (path := tmp_path / "spec.yaml").write_text(
        "rows: {table: table, css: null}\nfields:\n  a: &a\n    column: No # Its number.\n"
        "    regex: \\d+ #digits\n    type: int\n  b: {<<: *a, regex: null}\n"
    )
    a, b = Spec.load(path).fields.values()
    assert (a.column, a.regex, b.regex, b.type) == ("No", r"\d+", None, "int")


@pytest.mark.parametrize("comment", ["# digits", "#(digits only)", "#? unsure", "#... or none"])
def test_words_after_a_regex_are_a_comment(tmp_path, comment):
    spec = load(tmp_path, f"fields:\n  a:\n    css: p\n    regex: \\d+ {comment}")
    assert spec.fields["a"].regex == r"\d+"


def test_a_name_in_braces_needs_no_aliases(tmp_path):
    spec = load(tmp_path, "fields:\n  a: {css: p, mentions: {PayPal: PP, Stripe}}")
    assert spec.fields["a"].mentions == (("PayPal", "PP"), ("Stripe",))
