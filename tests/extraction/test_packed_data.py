"""Data that frameworks pack into scripts, and items of structured data inside one another."""

import json
import random
from itertools import pairwise

import pytest

from support import extract
from typed import is_problem, outcome

STREAM = (
    ':HL["/a.css","style"]\n2:I[7,[],"Card"]\n3:T9,Oak\n4:é!'
    '1:["$","meta",null,{"name":"viewport","children":["$","$L2",null,{"item":{"name":"Lamp",'
    '"cost":"$$5","text":"$3","gone":"$undefined","day":"$D2021-03-04","maker":"$a"}}]}]\n'
    'a:{"town":"Ely","same":"$1:props:children:props:item:name"}\n'
)
ITEM = {"name": "Lamp", "cost": "$5", "text": "Oak\n4:é!", "gone": None, "day": "2021-03-04"}


def pushed(*chunks):
    return "".join(f"<script>self.__next_f.push({json.dumps([1, c])})</script>" for c in chunks)


def at(page, path):
    found = outcome(
        f"<script>var a = 1</script>{page}", {"css": "script", "json": path, "type": "json"}
    )
    return found if found is None or is_problem(found) else json.loads(found)


@pytest.mark.parametrize("seed", range(20))
def test_nexts_chunks_may_be_cut_anywhere(seed):
    cuts = [0, *sorted(random.Random(seed).sample(range(len(STREAM)), 4)), None]
    page = pushed(*(STREAM[a:b] for a, b in pairwise(cuts)))
    assert at(page, "item") == ITEM | {"maker": {"town": "Ely", "same": "Lamp"}}
    assert at(page, "name") is None


def test_nuxts_payload():
    table = [["ShallowReactive", 1], {"data": 2}, {"a": 3, "b": 5, "c": -1, "d": 6, "e": 2, "f": 8},
             ["Ref", 4], 17, ["Set", 4, 7], ["Date", "2021"], "x", ["Map", 7, 4]]  # fmt: skip
    expected = {"a": 17, "b": [17, "x"], "c": None, "d": "2021", "e": None, "f": {"x": 17}}
    assert at(f"<script>{json.dumps(table)}</script>", "data") == expected
    assert at('<script>[{"a":1},{"a":0}]</script>', "[].a") == [1, 0]


def test_the_function_that_returns_nuxts_state():
    page = """<script>window.__NUXT__=(function(a,b,$,d,e){d.n=a;d["m n"]="x;";e[0]=d;
        return {data:{a:b,b:"b",c:$,d:e}}}("Lamp, (tall)",-.5,void 0,{},Array(1)));</script>"""
    expected = {"a": -0.5, "b": "b", "c": None, "d": [{"n": "Lamp, (tall)", "m n": "x;"}]}
    assert at(page, "data") == expected


@pytest.mark.parametrize(
    "page",
    [
        pushed('5:{"item":{"stock":1'),
        pushed('ck":1},"item":{"stock":1}}\n'),
        '<script>[["Reactive",1],{"item":9}]</script>',
        "<script>window.__NUXT__=(function(a){return {item:{stock:a}}}(1</script>",
        "<script>window.__NUXT__=(function(a){a.add(1);return {item:{stock:a}}}(1))</script>",
        "<script>state = {item: {stock: count}}</script>",
        "<script>state = {item: load(7)}</script>",
        r'<script>stream.enqueue("[{\"_1\":2},\"item\",{\"_3\":4},\"stock\",17]")</script>',
        '<script>s = JSON.parse(decodeURIComponent("%7B%22item%22:%7B%22stock%22:1"))</script>',
        '<script>s = JSON.parse(atob("e30="))</script>',
    ],
)
def test_data_that_cannot_be_read_is_a_problem(page):
    assert is_problem(at(page, "item.stock"))


@pytest.mark.parametrize("path", ["items[0].stock", "items[].stock"])
def test_a_variable_inside_a_list_is_a_problem(path):
    assert is_problem(at("<script>state = {items: [{stock: count}]}</script>", path))
    assert not is_problem(at("<script>state = {items: [], label: name}</script>", path))


def test_an_empty_list_is_a_value_whatever_other_scripts_hold():
    page = "<script>s = {tags: []}</script><script>$.ajax({tags: a.b + 1})</script>"
    assert at(page, "tags") == []


def test_a_value_that_is_absent_is_no_problem():
    assert at("<script>state = {item: {stock: null, name: label}}</script>", "item.stock") is None


def test_rows_are_all_items_in_page_order():
    def comment(text, *inside):
        return {"@type": "Comment", "@id": text, "text": text, "comment": inside}

    again = {"@type": "Comment", "@id": "a"}
    data = [{"@type": "Article", "comment": comment("a", comment("b", again))}, comment("c")]
    page = f"<script type=application/ld+json>{json.dumps(data)}</script>"
    item = "<div itemscope itemtype=Comment itemprop={}><b itemprop=text>{}</b></div>".format
    page += "<div itemscope>" + item("x", "a") + item("y", "b") + item("x", "c")
    for syntax in ("jsonld", "microdata"):
        rows = extract(page, {"rows": {syntax: "Comment"}, "fields": {"v": {"json": "text"}}})
        assert [row["v"] for row in rows] == ["a", "b", "c"]
