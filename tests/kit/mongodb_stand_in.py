"""A small server on loopback that answers the MongoDB commands of a load, for want of a mongod.

It shows what the real driver sends and how it reads the replies. It is no evidence of what a real
server does: the same tests run against one wherever `mongod` is on PATH.
"""

import socketserver
import struct
import threading
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime

import bson

_REPLY, _QUERY = 1, 2004
_TYPES = {"string": str, "number": (int, float, bson.Decimal128), "date": datetime, "bool": bool}


class StandIn(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"mongodb://127.0.0.1:{self.server_address[1]}/shop"
        self.documents, self.indexes = defaultdict(list), defaultdict(list)
        self.updates_left = float("inf")
        """After this many update commands, it hangs up on the next."""

    def answer(self, command):
        verb, name = next(iter(command.items()))
        if verb.lower() in ("hello", "ismaster"):
            return {"ismaster": True, "isWritablePrimary": True, "maxWireVersion": 21}
        documents, indexes = self.documents[name], self.indexes[name]
        match verb:
            case "createIndexes":
                indexes += command["indexes"]
                return {}
            case "listIndexes":
                return _cursor(indexes)
            case "find":
                return _cursor([one for one in documents if _matches(one, command["filter"])])
            case "aggregate":  # Only ever a count.
                return _cursor([{"n": len(documents)}])
            case "insert":
                documents += command["documents"]
                return {"n": len(command["documents"])}
            case "delete":
                gone = [each["q"]["_id"] for each in command["deletes"]]
                documents[:] = [one for one in documents if one["_id"] not in gone]
                return {"n": len(gone)}
            case "update":
                if not self.updates_left:
                    raise ConnectionAbortedError
                self.updates_left -= 1
                return _update(documents, indexes, command["updates"])
        return {"ok": 0, "code": 59, "errmsg": f"no such command: '{verb}'"}


def _cursor(documents):
    return {"cursor": {"id": bson.Int64(0), "ns": "shop.any", "firstBatch": documents}}


def _matches(document, conditions):
    def holds(value, condition):
        if not isinstance(condition, dict):
            return value == condition
        unwanted = _TYPES[condition["$not"]["$type"]]
        return value != condition["$ne"] and not isinstance(value, unwanted)

    return all(holds(document.get(name), condition) for name, condition in conditions.items())


def _update(documents, indexes, updates):
    reply = {"n": 0, "nModified": 0, "upserted": [], "writeErrors": []}
    for number, update in enumerate(updates):
        old = next((one for one in documents if _matches(one, update["q"])), None)
        fresh = {"_id": bson.ObjectId(), **update["q"], **update["u"].get("$setOnInsert", {})}
        new = (old or fresh) | update["u"]["$set"]
        keys = [{name: new.get(name) for name in i["key"]} for i in indexes if i.get("unique")]
        if any(one is not old and _matches(one, key) for key in keys for one in documents):
            error = {"index": number, "code": 11000, "errmsg": "E11000 duplicate key error"}
            reply["writeErrors"].append(error)
        elif old:
            reply["n"] += 1
            reply["nModified"] += bson.encode(old) != bson.encode(new)
            old.update(new)
        elif update["upsert"]:
            reply["n"] += 1
            reply["upserted"].append({"index": number, "_id": new["_id"]})
            documents.append(new)
    return {name: value for name, value in reply.items() if value != []}


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        while header := self.rfile.read(16):
            length, request, _, operation = struct.unpack("<4i", header)
            body = self.rfile.read(length - 16)
            if operation == _QUERY:  # The first handshake.
                command = bson.decode_all(body[body.index(0, 4) + 9 :])[0]
                operation, start = _REPLY, struct.pack("<iqii", 0, 0, 0, 1)
            else:
                command, start = _read_sections(body[4:]), bytes(5)
            try:
                reply = start + bson.encode({"ok": 1} | self.server.answer(command))
            except ConnectionAbortedError:
                return
            self.wfile.write(struct.pack("<4i", 16 + len(reply), 0, request, operation) + reply)


def _read_sections(body):
    command = {}
    while body:
        end = 1 + int.from_bytes(body[1:5], "little")
        if body[0] == 0:
            command = bson.decode(body[1:end]) | command
        else:
            name, _, documents = body[5:end].partition(b"\0")
            command[name.decode()] = bson.decode_all(documents)
        body = body[end:]
    return command


@contextmanager
def running_stand_in():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
