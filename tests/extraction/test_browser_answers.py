import json

import pytest

from support import REAL_DATA, extract, needs_real_data, real_pages


@needs_real_data
@pytest.mark.parametrize("kinds", [["css"], ["css", "xpath"]], ids=["css-only", "mixed"])
def test_every_answer_is_chromiums(kinds):
    answers = json.loads((REAL_DATA / "browser-answers.json").read_text(encoding="utf-8"))
    queries = [query for query in answers["queries"] if query["kind"] in kinds]
    fields = {}
    for query in queries:
        fields[query["name"]] = field = {query["kind"]: query["expr"], "raw": True}
        fields[f"{query['name']} all"] = field | {"many": True}
    checked = 0
    for page in real_pages():
        (row,) = extract(page, {"fields": fields})
        for query in queries:
            name, answer = query["name"], answers["pages"][page.path][query["name"]]
            if query["scalar"]:
                (value,) = (v for key, v in answer.items() if key != "count")
                expected = value if isinstance(value, str) else json.dumps(value)
                assert row[name] == expected, (page.path, name)
            else:
                found = {"count": len(row[f"{name} all"]), "first": row[name]}
                assert found == answer, (page.path, name)
            checked += 1
    assert checked == len(queries) * len(answers["pages"])
