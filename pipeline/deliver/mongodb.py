"""MongoDB: bulk upserts against a unique index.

There is no transaction. Rows are first staged on the local disk, which settles duplicate keys
and finds what cannot be stored before anything is written. Each key is then written once, so a
load that breaks off leaves whole documents, and the next one completes it.
"""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import bson
from bson import Int64
from bson.raw_bson import RawBSONDocument
from pymongo import DeleteOne, MongoClient, UpdateOne, errors, uri_parser
from pymongo.collection import Collection

from pipeline.dataset.keys import RANK
from pipeline.deliver.address import ENCODING_ADVICE, Address
from pipeline.deliver.mongodb_values import Converter, fit_name, type_name
from pipeline.deliver.pages import LOADED_FROM, HeldPage, Pages
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.requests import COMPARED, check_same_request
from pipeline.deliver.rows import KeyedRows, fit_names
from pipeline.deliver.unnest import NO_RECORD
from pipeline.errors import RunError, UsageError

# The limit is 16 MiB, and the server adds an `_id`.
_MAX_DOCUMENT_BYTES = (16 << 20) - 32
_BULK_BYTES = 2 << 20
_BULK_CHANGES = 10_000
_INDEX_OPTIONS = '{name: "unique_key", unique: true, collation: {locale: "simple"}}'


def upsert(address: Address, rows: KeyedRows, report: LoadReport) -> None:
    """Bring the collection `report.table` up to date."""
    names = fit_names(rows.schema, fit_name, report)
    key = {names[name]: type_name(rows.schema.field(name).type) for name in rows.key}
    try:
        # An unnamed SQLite database is a temporary file, which not even a kill leaves behind.
        with _client(address) as client, closing(sqlite3.connect("")) as staging:
            collection = client.get_default_database()[report.table]
            indexes = list(collection.list_indexes())
            is_indexed = any(_is_key_index(index, key) for index in indexes)
            _check_documents(collection, key, is_indexed)
            _stage(staging, rows, names, report)
            # Under a collection's own collation, "a" may match "A". Its `_id` index shows it.
            exact = {"locale": "simple"} if any("collation" in each for each in indexes) else None
            if rows.are_requests or rows.group:
                _make_room(collection, staging, rows, names, report)
            if not is_indexed:
                collection.create_index(
                    list(key), name="_".join(["unique", *key]), unique=True, collation=exact
                )
            for bulk in _bulks(staging, exact, rows.pages):
                result = collection.bulk_write(bulk, ordered=False)
                report.inserted += result.upserted_count
                report.updated += result.modified_count
            distinct = report.rows - report.null_keys - report.duplicates
            report.left_over = max(collection.count_documents({}) - distinct, 0)
    except errors.InvalidName as error:
        raise UsageError(f"MongoDB has no such names: {error}. Choose another.") from None
    except errors.PyMongoError as error:
        raise RunError(
            f"The load into {report.table} did not finish: {address.hide(_cause(error))}. "
            "Put that right and run it again, which is safe."
        ) from None
    except sqlite3.OperationalError as error:
        raise RunError(
            f"Could not stage the rows in the temporary folder: {error}. "
            "Free some space or set TMPDIR, and run the load again."
        ) from None


def _client(address: Address) -> MongoClient[Any]:
    try:
        # Left to itself, the client warns about a wrong option, with its value, and goes on.
        parsed = uri_parser.parse_uri(address.url, warn=False)
        client: MongoClient[Any] = MongoClient(address.url, connect=False)
    except OSError as error:
        raise UsageError(
            f"A TLS file in the database URL cannot be used: {address.hide(error)}. Check its path."
        ) from None
    except (errors.PyMongoError, ValueError):
        raise UsageError(
            "The database URL is malformed, has a wrong option, or names a mongodb+srv host "
            f"that cannot be found. {ENCODING_ADVICE}"
        ) from None
    if not parsed["database"]:
        raise UsageError("The URL names no database. Write it like mongodb://host/shop.")
    if parsed["options"].get("w") == 0:
        raise UsageError("With w=0 a failed write would go unnoticed. Take it out of the URL.")
    return client


def _is_key_index(index: Mapping[str, Any], key: Iterable[str]) -> bool:
    """An index with a filter or a collation would serve no upsert, so each would scan."""
    is_plain = "partialFilterExpression" not in index and "collation" not in index
    return is_plain and bool(index.get("unique")) and set(index["key"]) == set(key)


def _check_documents(collection: Collection[Any], key: dict[str, str], is_indexed: bool) -> None:
    """Refuse a collection whose documents are keyed otherwise."""
    if collection.find_one({}, {"_id": 1}) is None:
        return
    start = f"The collection {collection.name} does not match the dataset, and was left as it is"
    if not is_indexed:
        raise UsageError(
            f"{start}: it has documents, but no unique index that compares the key exactly. Add "
            f"one with createIndex({json.dumps(dict.fromkeys(key, 1))}, {_INDEX_OPTIONS}), "
            "or load into a new collection."
        )
    for name, kind in key.items():
        # "7" does not match 7, so every such document would be stored a second time.
        if collection.find_one({name: {"$ne": None, "$not": {"$type": kind}}}, {"_id": 1}):
            raise UsageError(
                f'{start}: its "{name}" is not always a {kind}. Convert it, or load into a new one.'
            )


def _stage(
    staging: sqlite3.Connection, rows: KeyedRows, names: dict[str, str], report: LoadReport
) -> None:
    """Read all rows, and keep the last of each key. Keys, groups and documents are BSON."""
    convert = Converter(rows.schema, list(names.values()))
    key, group, identity = ([names[n] for n in x] for x in (rows.key, rows.group, rows.identity))

    def record(document: dict[str, Any], rank: str) -> tuple[Any, ...]:
        if len(content := bson.encode(document)) > _MAX_DOCUMENT_BYTES:
            place = " at ".join(str(document[names[name]]) for name in rows.order)
            raise UsageError(
                f"The row of {place} is over MongoDB's limit of 16 MB. "
                "Nothing was loaded. Narrow the selector of its longest field."
            )
        is_row = not rows.parent_key or document[key[-1]] != NO_RECORD
        keys = (_encoded(document, each) for each in (key, group, identity))
        return *keys, rank, document.get("_url"), content if is_row else None

    staging.execute("CREATE TABLE staged (key, grouped, identity, rank, url, document)")
    for batch in rows.batches:
        records = map(record, convert(batch.drop_columns(RANK)), batch[RANK].to_pylist())
        staging.executemany("INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?)", records)
    if convert.cleaned:
        report.cleaned = convert.cleaned
        report.notes.append(
            f"Values that BSON cannot hold exactly: {convert.cleaned:,}. Times are cut to "
            "milliseconds, decimals rounded to 34 digits, and such JSON is stored as text."
        )
    staging.execute("CREATE INDEX rivals ON staged (identity, rank)")
    best = "SELECT max(rank) FROM staged AS rival WHERE rival.identity = staged.identity"
    outranked = f"FROM staged WHERE rank < ({best})"
    ((report.duplicates,),) = staging.execute(f"SELECT count(document) {outranked}")
    staging.execute(f"DELETE {outranked}")


def _make_room(
    collection: Collection[Any],
    staging: sqlite3.Connection,
    rows: KeyedRows,
    names: dict[str, str],
    report: LoadReport,
) -> None:
    """Refuse another log's or site's rows, and only then delete those that a group has lost."""
    key, group = ([names[name] for name in each] for each in (rows.key, rows.group))
    staging.executescript("""
        CREATE INDEX keys ON staged (key);
        CREATE INDEX groups ON staged (grouped, key);
        CREATE TABLE changes (filter, is_surplus);
    """)
    if pages := rows.pages:
        emptied = ([bson.encode({"_path": path})] for path in pages.emptied())
        staging.executemany("INSERT INTO staged (grouped) VALUES (?)", emptied)
    for held in collection.find({}, [*key, *COMPARED, "_url", LOADED_FROM]):
        new = staging.execute("SELECT document FROM staged WHERE key = ?", [_encoded(held, key)])
        document = (new.fetchone() or [None])[0]
        if rows.are_requests and document:
            check_same_request(held, bson.decode(document, collection.codec_options))
        query = "SELECT key IS NULL, url FROM staged WHERE grouped = ?"
        if not (group and (mate := staging.execute(query, [_encoded(held, group)]).fetchone())):
            continue
        (is_emptied, url), is_claimed = mate, False
        if pages:
            page = HeldPage(held["_path"], held.get("_url"), held.get(LOADED_FROM))
            if is_emptied and not pages.owns(page):
                continue
            if not is_emptied:
                pages.check(page, url)
            is_claimed = page.source != pages.source and not (page.source and url)
        if is_claimed or not document:
            change = [bson.encode({"_id": held["_id"]}), not document]
            staging.execute("INSERT INTO changes VALUES (?, ?)", change)
    claim = {"$set": {LOADED_FROM: pages and pages.source}}
    changes = staging.execute("SELECT * FROM changes")
    while some := changes.fetchmany(_BULK_CHANGES):
        bulk: list[DeleteOne | UpdateOne] = [
            DeleteOne(RawBSONDocument(one)) if goes else UpdateOne(RawBSONDocument(one), claim)
            for one, goes in some
        ]
        report.removed += collection.bulk_write(bulk, ordered=False).deleted_count


def _encoded(document: Mapping[str, Any], names: Iterable[str]) -> bytes:
    """Equal values give equal bytes, whatever size of integer another program has stored."""
    values = ((name, document.get(name)) for name in names)
    return bson.encode({name: Int64(n) if type(n) is int else n for name, n in values})


def _bulks(
    staging: sqlite3.Connection, collation: dict[str, str] | None, pages: Pages | None
) -> Iterator[list[UpdateOne]]:
    bulk, size = [], 0
    origin = {"$setOnInsert": {LOADED_FROM: pages.source}} if pages else {}
    documents = staging.execute("SELECT key, document FROM staged WHERE document NOT NULL")
    for key, document in documents:
        # Unlike a replacement, `$set` keeps the fields that an application has added.
        update = {"$set": RawBSONDocument(document), **origin}
        bulk.append(UpdateOne(RawBSONDocument(key), update, upsert=True, collation=collation))
        if (size := size + len(document)) > _BULK_BYTES:
            yield bulk
            bulk, size = [], 0
    if bulk:
        yield bulk


def _cause(error: errors.PyMongoError) -> str:
    """The driver's own message goes on to list every failed document, or every server."""
    if isinstance(error, errors.BulkWriteError):
        first = [*error.details["writeErrors"], *error.details["writeConcernErrors"]][0]
        row = f" for the key {dict(first['op']['q'])}" if "op" in first else ""
        return f"{first['errmsg']}{row}"
    return re.split(", full error: |, Timeout: | \\(configured timeouts", str(error))[0]
