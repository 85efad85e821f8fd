"""What each origin's robots.txt allows, as RFC 9309 has it."""

import asyncio
import re
import time
from collections import defaultdict
from contextlib import suppress
from urllib.parse import quote, unquote_to_bytes

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.connections import Reply, Request, Sender, follow
from pipeline.page import MAX_PAGE_BYTES

_REQUEST = Request(wants=lambda status, content_type: status < 300, max_size=MAX_PAGE_BYTES)
_PARSED_BYTES = 512 * 2**10
_FRESH_SECONDS = 24 * 3600
_LINE = re.compile(r"^[ \t]*([\w-]+)[ \t]*:[ \t]*([^#\s]*(?:[ \t]+[^#\s]+)*)", re.M)


class RobotRules:
    """The groups that name `agent`, or else those for `*`. Protego reads more into a file."""

    def __init__(self, text: str, agent: str) -> None:
        self.sitemaps: list[str] = []
        self.delay = 0.0
        groups: dict[str, list[tuple[str, str]]] = {}
        named: set[str] = set()
        has_rules = False
        for name, value in _LINE.findall(text.replace("\r", "\n")):
            if (name := name.lower()) == "sitemap":
                self.sitemaps.append(value)
            elif name == "user-agent":
                token = re.split(r"[^\w*-]", value.lower())[0]
                named, has_rules = {token} | (set() if has_rules else named), False
                named &= {agent.lower(), "*"}
                groups.setdefault(token, [])
            elif name in ("allow", "disallow", "crawl-delay"):
                has_rules = True
                for token in named:
                    groups[token].append((name, value))
        rules = []
        for name, value in groups.get(agent.lower(), groups.get("*", [])):
            if name == "crawl-delay":
                with suppress(ValueError):
                    self.delay = float(value)
            elif value:
                rules.append((len(_octets(value)), name == "allow", value))
        # The longest match decides, and of two equally long the one that allows.
        self._rules = [(_matcher(rule), allows) for _, allows, rule in sorted(rules, reverse=True)]

    def allows(self, url: str) -> bool:
        """Whether a resolved URL may be asked for."""
        path = _octets(url.removeprefix(urls.origin_of(url))) if self._rules else ""
        return next((allows for rule, allows in self._rules if rule.match(path)), True)


def _octets(path: str) -> str:
    """One spelling for comparison, in which an escaped delimiter differs from a plain one."""
    parts = re.split(r"([/?&=])", path)
    return "".join(p if n % 2 else quote(unquote_to_bytes(p), "") for n, p in enumerate(parts))


def _matcher(rule: str) -> re.Pattern[str]:
    """The groups are atomic, so that a rule with many stars takes linear time."""
    pieces = [re.escape(_octets(piece)) for piece in rule.removesuffix("$").split("*")]
    pieces[-1] += "$" * rule.endswith("$")
    return re.compile(pieces[0] + "".join(f"(?>.*?{piece})" for piece in pieces[1:]))


class Robots:
    """A missing file allows everything, and one that cannot be had allows nothing."""

    def __init__(self, send: Sender, user_agent: str) -> None:
        self._send = send
        # The name to look for in `Mozilla/5.0 (compatible; Bot/1.0)` is `Bot`.
        name = re.match(r"(?:.*\bcompatible;)?\s*([\w-]+)", user_agent)
        self._agent = name[1] if name else "*"
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._known: dict[str, tuple[float, RobotRules | Failure]] = {}

    async def rules_for(self, origin: str) -> RobotRules | Failure:
        """The rules, read once a day. Yesterday's serve if today's cannot be had."""
        async with self._turns[origin]:
            expiry, rules = self._known.get(origin, (0, None))
            if not rules or time.monotonic() >= expiry:
                fresh = await self._read(origin)
                rules = rules if rules and isinstance(fresh, Failure) else fresh
                self._known[origin] = time.monotonic() + _FRESH_SECONDS, rules
            return rules

    async def _read(self, origin: str) -> RobotRules | Failure:
        async def send(url: str, request: Request) -> Reply | Failure:
            if urls.leads_inside(origin, url):
                return Failure(f"it redirects to the internal host {urls.host_of(url)}")
            return await self._send(url, request)

        if isinstance(reply := await follow(send, f"{origin}/robots.txt", _REQUEST), Failure):
            return Failure(f"robots.txt cannot be read: {reply.message}")
        content = (reply.body or b"")[:_PARSED_BYTES]
        return RobotRules(content.decode("utf-8-sig", "replace"), self._agent)
