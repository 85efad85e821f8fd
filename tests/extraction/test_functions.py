import pytest

from pipeline import Field, Spec
from support import extract

PAGE = "<h1>Shop</h1><ul><li data-id=1><b>a</b> 2 x 3<li data-id=2><b>b</b> 4 x 5</ul>"


def test_a_field_function_is_given_the_row():
    def label(row):
        return f"{row.path}:{row.attr('data-id')}:{row.get('b')}:{row.get('./b/text()')}"

    assert extract(PAGE, Spec({"v": label}, rows="li")) == [
        {"v": "page.html:1:a:a"},
        {"v": "page.html:2:b:b"},
    ]


def test_a_function_beside_a_selector_is_given_its_text():
    def area(text):
        width, height = text.split(" x ")
        return int(width) * int(height)

    field = Field("li::text", function=area, type="int", many=True)
    assert extract(PAGE, Spec({"v": field})) == [{"v": [6, 20]}]


def test_a_parser_gives_any_number_of_typed_records():
    def parse(page):
        for item in page.select("li"):
            yield {"id": item.attr("data-id"), "names": item.getall("b")}

    spec = Spec({"id": int, "names": Field(many=True), "absent": "float"}, parser=parse)
    assert extract(PAGE, spec) == [
        {"id": 1, "names": ["a"], "absent": None},
        {"id": 2, "names": ["b"], "absent": None},
    ]
    assert extract("<p>", spec) == []


def test_a_parser_may_not_give_an_undeclared_column():
    with pytest.raises(ValueError, match=r"'typo'.*declare"):
        extract(PAGE, Spec({"a": str}, parser=lambda page: {"typo": 1}))
