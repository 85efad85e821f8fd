import gzip

import pytest

from pipeline import SpecError, UsageError
from sites import Answer, job_for, listing, redirect, saved_pages, saved_paths


def all_that_is_stored(dest):
    files = [path for path in dest.rglob("*") if path.is_file()]
    return b"".join(
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in files
    )


@pytest.mark.parametrize("crawl", [False, True])
@pytest.mark.parametrize("start", ["/?code=${T}", "/?jwt=SECRET/1", "/a-${T}/", "/?${T}"])
def test_a_secret_is_sent_and_neither_stored_nor_shown(
    serve, fetch, dest, monkeypatch, start, crawl
):
    monkeypatch.setenv("T", "SECRET/1")
    site = serve({start.replace("${T}", "SECRET/1"): "<p>In"})
    job = {"start": site.url + start, "crawl": crawl, "rate": 0}
    first, second = fetch(job), fetch(job, refetch=True)
    assert (first.saved, second.unchanged, second.gone, second.failures) == (1, 1, 0, {})
    assert b"SECRET" not in all_that_is_stored(dest) + str(first.to_dict()).encode()


def test_a_token_that_a_redirect_adds_is_never_stored(serve, fetch, dest):
    def routes(token):
        views = {f"/view?access_token={token}{n}": f"<p>Item {n}" for n in (0, 1)}
        moves = {f"/p/{n}": redirect(view) for n, view in enumerate(views)}
        return {"/": listing([0, 1])} | views | moves

    site = serve(routes("SECRET"))
    assert fetch(site.url, rate=0).pages == 3
    site.routes = routes("SECRETANEW")
    report = fetch(site.url, rate=0, refetch=True)
    assert (report.pages, report.unchanged, report.failures) == (3, 3, {})
    assert b"SECRET" not in all_that_is_stored(dest)
    assert not any("***" in path for path in site.hits)


@pytest.mark.parametrize("query", ["properties=red", "key=red"])
def test_a_name_never_changes_which_url_is_asked_for(serve, fetch, dest, query):
    site = serve({"*": lambda asked: f"<p>{asked.path}"})
    fetch({"start": [f"{site.url}/chairs?{query}", f"{site.url}/chairs"]}, rate=0)
    assert {page.text for page in saved_pages(dest)} == {"<p>/chairs", f"<p>/chairs?{query}"}


def test_a_header_names_its_host_where_there_are_two(serve, fetch):
    ours, other = serve({"/": "<p>Ours"}), serve({"/": "<p>Other"})
    job = {"start": [ours.url, other.url], "rate": 0}
    with pytest.raises(SpecError, match="would send Cookie to 2 hosts"):
        fetch(job | {"headers": {"Cookie": "id=SECRET"}})
    assert fetch(job | {"headers": {ours.host: {"Cookie": "id=SECRET"}}}).pages == 2
    assert ("SECRET" in str(ours.log), "SECRET" in str(other.log)) == (True, False)


@pytest.mark.parametrize("is_start", [False, True])
@pytest.mark.parametrize("secret", ["SECRET", "SECRET12=="])
def test_no_link_takes_a_secret_to_another_host(serve, fetch, dest, monkeypatch, secret, is_start):
    monkeypatch.setenv("T", secret)
    other = serve({"*": "<a href=/a?xcode=***T***>a</a><a href=/b?x=***T__***>b</a>"})
    echo = f"&back={secret}" * (secret != "SECRET")
    ours = serve({f"/?code={secret}": redirect(f"/on?code={secret}")})
    ours.routes[f"/on?code={secret}"] = f"<a href=/out>out</a><a href={other.url}/>other</a>"
    ours.routes["/out"] = redirect(f"{other.url}/in?code={secret}{echo}")
    starts = [ours.url + "/?code=${T}", *[other.url] * is_start]
    report = fetch({"start": starts, "crawl": True, "rate": 0, "allow_hosts": other.host})
    assert {"/in", "/a"} <= other.hits.keys()
    assert "SECRET" not in str(other.log) + str(report.to_dict())
    assert b"SECRET" not in all_that_is_stored(dest)


def test_jobs_that_differ_in_headers_share_no_pages(serve, fetch, dest):
    def page(asked):
        if asked.headers.get("If-None-Match"):
            return Answer("", 304)
        return Answer(f"<p>{asked.headers['Accept-Language']}", headers={"ETag": '"1"'})

    site = serve({"/": page})
    german, french = (job_for(site, "/", headers={"Accept-Language": n}) for n in ("de", "fr"))
    fetch(german)
    with pytest.raises(UsageError, match="another DEST"):
        fetch(french)
    fetch(french, refetch=True)
    assert [page.text for page in saved_pages(dest)] == ["<p>fr"]


def test_a_renewed_secret_costs_only_the_listings(serve, fetch, dest, monkeypatch):
    def fetch_with(token, **options):
        monkeypatch.setenv("T", token)
        return fetch(job_for(site, "/a?token=${T}"), **options)

    routes = {"/a?token=old": listing([0]), "/a?token=new": listing([0, 1])}
    site = serve(routes | {"/a?token=typo": Answer("", 401), "/p/0": "<p>0", "/p/1": "<p>1"})
    assert (fetch_with("typo").failed, fetch_with("old").saved) == (1, 2)
    with pytest.raises(UsageError, match="another DEST"):
        fetch_with("new")
    assert (fetch_with("new", refetch="listings").saved, fetch_with("new").requests) == (2, 0)
    assert saved_paths(dest) == ["/a?token=***T***", "/p/0", "/p/1"]
