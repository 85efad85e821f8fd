"""The address that a link, an image or the like points to."""

import re

from pipeline.extraction.parsers.engine import Engine, RawNode

# lexbor would take the `xlink:href` of an icon for an `href`.
LINKS = "a[href]:not(svg *), img[src]"
LINK_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
# Where lazy loaders keep the address that their script moves into `src`.
_LAZY = (
    "data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazyload", "data-echo",
    "data-original-src", "data-cfsrc",
)  # fmt: skip
# These mean other things too, and so count only beside a placeholder.
_PERHAPS_LAZY = ("data-image", "data-img", "data-url", "lazyload", "original")
_NAMED_LAZY = re.compile(r"(?!.*(hover|err|back|zoom|thumb|low)).+(src|lazy(load|-img)?|hires)$")
_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
# Not a flag such as `true`, nor a pattern such as `lamp_{width}.jpg`.
_ADDRESS = re.compile(r"(?!data:)(?=.*[./])[^{]+")
_PLACEHOLDER = re.compile(
    r"#?$|data:|about:blank|(?:[^?]*/)?(?:(?:lazy|img|image|ajax)[_-]?)?"
    r"(?:blank|spacer|placeholder[\dx_-]*|pixel|load(?:ing|er)?|spinner|dummy|lazy|1x1|1px"
    r"|transparent|empty|clear|gr[ae]y)\.(?:gif|png|svg|jpg|webp)",
    re.I,
)
# As in the HTML standard, a comma inside an address belongs to it.
_CANDIDATE = re.compile(r"([^\s,]++(?:,++[^\s,]++)*+)\s*+(\d+(?:\.\d+)?)?[^,]*")


def link_text(engine: Engine, node: RawNode) -> str:
    """The element's address once it has loaded. Of an element that has none, its text."""
    tag = getattr(node, "tag", "")
    if tag == "picture":
        images = (c for c in engine.children(node) if getattr(c, "tag", "") == "img")
        return next((link_text(engine, image) for image in images), "") or _of_sources(engine, node)
    if not (name := LINK_ATTRIBUTES.get(tag)):
        return engine.text(node)
    stated = (engine.attribute(node, name) or "").strip()  # Spaces inside it are part of the URL.
    if name != "src":
        return stated
    is_waiting = _PLACEHOLDER.match(stated)
    others = (*filter(_NAMED_LAZY.match, node.attrs), *_PERHAPS_LAZY) if is_waiting else ()
    for lazy in _LAZY + others:
        if (address := engine.attribute(node, lazy)) and _ADDRESS.fullmatch(address.strip()):
            return address.strip()
    # Beside a real `src`, a plain `srcset` holds only other sizes of it.
    if largest := _largest(engine, node, _SETS if is_waiting else _SETS[:-1]):
        return largest
    if is_waiting and tag == "img":
        return _of_sources(engine, node.parent) or _of_noscript(engine, node) or stated
    return stated


def _largest(engine: Engine, node: RawNode, attributes: tuple[str, ...]) -> str:
    for sizes in attributes:
        found = _CANDIDATE.findall(engine.attribute(node, sizes) or "")
        if found := [each for each in found if not _PLACEHOLDER.match(each[0])]:
            return str(max(found, key=lambda each: float(each[1] or 1))[0])
    return ""


def _of_sources(engine: Engine, picture: RawNode) -> str:
    """A `<picture>`'s first source, and if there is one the first that is for every screen."""
    sources = engine.all_finder("source", True)(picture) if picture.tag == "picture" else []
    sources.sort(key=lambda source: bool(engine.attribute(source, "media")))
    return next(filter(None, (_largest(engine, source, _SETS) for source in sources)), "")


def _of_noscript(engine: Engine, image: RawNode) -> str:
    """The address of the image's copy in a `<noscript>`, which some loaders put before it."""
    before = engine.beside(image, False)
    is_copy_first = before is not None and before.tag == "noscript"
    if is_copy_first and getattr(engine.beside(before, False), "tag", "") == "img":
        # The two take turns, so the first of them all tells the order.
        first = engine.first_finder(":is(img, noscript)", True)(image.parent)
        is_copy_first = getattr(first, "tag", "") == "noscript"
    holder = before if is_copy_first else engine.beside(image, True)
    if holder is None or holder.tag != "noscript":
        return ""
    copies = engine.all_finder('img[src]:not([width="1"], [width="0"])', True)(holder)
    alts = {engine.attribute(each, "alt") or None for each in (image, *copies)} - {None}
    address = str(engine.attribute(copies[0], "src")).strip() if len(copies) == 1 else ""
    return "" if len(alts) > 1 or _PLACEHOLDER.match(address) else address


def loaded_src(engine: Engine, node: RawNode, name: str = "src") -> str | None:
    """The attribute `src`, unless that only stands in for the image until it has loaded."""
    stated = engine.attribute(node, name)
    is_standing_in = _PLACEHOLDER.match(stated or "") and LINK_ATTRIBUTES.get(node.tag) == "src"
    return (link_text(engine, node) or stated) if is_standing_in else stated


def srcset_addresses(srcset: str) -> list[str]:
    """The addresses in a `srcset`, without their widths and densities."""
    return [address for address, _ in _CANDIDATE.findall(srcset)]
