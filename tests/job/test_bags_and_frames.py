"""`read_pages` and `extract`, used as any Dask bag and DataFrame are."""

from decimal import Decimal

import dask
import dask.bag
import dask.dataframe as dd
import pytest
from distributed import Client

import pipeline
from pipeline.cluster.in_worker import tasks
from pipeline.guard.pool import Pool
from support import write_files

SPEC = {
    "fields": {
        "group": "i",
        "price": {"css": "b", "type": "price"},
        "n": {"css": "u", "type": "int"},
        "tags": {"css": "s", "many": True},
    }
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {f"{n}.html": f"<i>g{n % 2}</i><b>${n}.25</b><u>{n}</u><s>x</s>" for n in range(6)}
    return write_files(tmp_path_factory.mktemp("site"), pages | {"empty.html": "<i>g0</i>"})


@pytest.fixture(scope="module")
def products(site):
    return pipeline.extract(site, SPEC).repartition(npartitions=2).persist()


@pytest.fixture(params=["threads", "client"])
def _scheduler(request):
    if request.param == "threads":
        yield
        return
    local = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with Client(processes=False, protocol="tcp", host="127.0.0.1", n_workers=1, **local):
        yield


@pytest.mark.usefixtures("_scheduler")
def test_two_results_of_one_bag_each_get_every_page(site):
    pages = pipeline.read_pages(site)
    count, paths = dask.compute(pages.count(), pages.map(lambda page: page.path))
    assert count == len(set(paths)) == 7


@pytest.mark.usefixtures("_scheduler")
def test_a_bag_is_filtered_changed_split_and_kept(site):
    pages = pipeline.read_pages(site).filter(lambda page: b"g1" in page.body)
    pages = pages.map(lambda page: pipeline.Page(page.body.replace(b"g1", b"odd"), page.path))
    for bag in (pages, pages.repartition(npartitions=2).persist()):
        sums = pipeline.extract(bag, SPEC).groupby("group")["price"].sum()
        assert sums.compute().to_dict() == {"odd": 9.75}


def test_a_large_partition_is_extracted_as_it_is_read(site, monkeypatch):
    events, call = [], Pool.call

    def noting(*arguments):
        events.append("extract")
        return call(*arguments)

    monkeypatch.setattr("pipeline.api.extract._HELD_BYTES", 1)
    monkeypatch.setattr(Pool, "call", noting)
    pages = pipeline.read_pages(site).filter(lambda page: not events.append("read"))
    assert len(pipeline.extract(pages, SPEC).compute()) == 7
    assert events == ["read", "extract"] * 7


def test_prices_are_averaged_by_group(products):
    groups, means = products.groupby("group"), {"g0": 2.25, "g1": 3.25}
    assert groups["price"].mean().compute().to_dict() == means
    assert groups[["price", "n"]].mean().compute()["price"].to_dict() == means
    assert groups.agg(usual=("price", "mean")).compute()["usual"].to_dict() == means
    assert products["price"].groupby(products["group"]).mean().compute().to_dict() == means


def test_exact_prices_are_summed_as_decimals(site):
    sums = pipeline.extract(site, SPEC, exact=True).groupby("group").agg({"price": "sum"})
    assert sums.dtypes["price"].type is Decimal
    assert sums.compute()["price"]["g1"] == Decimal("9.75")


def test_prices_and_integers_are_described(products):
    assert products.describe().compute().loc["max", ["price", "n"]].tolist() == [5.25, 5]
    assert products["n"].describe().compute()["count"] == 6


def test_a_frame_goes_to_parquet_and_back(products, out):
    products.to_parquet(out)
    back = dd.read_parquet(out, dtype_backend="pyarrow").compute().set_index("_path")
    assert back.loc["5.html", ["price", "tags"]].tolist() == [5.25, ["x"]]


def test_what_is_no_bag_of_pages_is_refused(site):
    with pytest.raises(pipeline.UsageError, match="from_sequence"):
        pipeline.extract([pipeline.Page(b"", "a.html")], SPEC)
    with pytest.raises(pipeline.UsageError, match="not of str"):
        pipeline.extract(dask.bag.from_sequence(["a.html"]), SPEC).compute()


def test_frames_that_are_done_with_leave_no_processes_or_pools(site, monkeypatch):
    monkeypatch.setattr(tasks, "_IDLE_SECONDS", 0)
    for _ in range(3):
        pipeline.extract(site, SPEC).compute(scheduler="sync")
    assert len(tasks._frame_sessions) == 1
