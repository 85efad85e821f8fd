"""Seeded HTML as bad as the web's: misnested, unclosed, and with markup where it is not markup."""

import re

TAGS = [
    "div", "p", "span", "a", "b", "i", "em", "font", "h1", "h2", "ul", "li", "dl", "dt", "dd",
    "table", "tr", "td", "th", "tbody", "caption", "form", "button", "select", "option", "pre",
    "nobr", "section", "svg", "path", "title", "template", "noscript", "textarea", "math", "center",
]  # fmt: skip
ODDITIES = [
    "<!-- <h1>comment</h1> -->",
    "<script>document.write('<h1 class=a>x</h1></div>')</script>",
    "<script><!-- <script> </script> <p> --></script>",
    "<style>p > a { color: red }</style>",
    "<br>",
    "</br>",
    "<img src=a.png alt=''>",
    "<input disabled class=b>",
    "<meta name=k content=v>",
    "<body class=b>",
    "<html lang=en>",
    "&amp; &nbsp;&eacute &#x41;",
    "a < b",
    "\r\n",
    "<![CDATA[x]]>",
]
SELECTORS = [
    "h1", "p", "title", "div p", "div > span", "li + li", "h2 ~ p", ".a", ".a.b", "#x", "a[href]",
    "[class*=a]", "td", "table > tbody > tr", "p:not(.a)", "li:first-child", "b, i, .a", "body.b",
    "div:has(> p)", ":is(dt, dd):nth-of-type(2)", "span:last-child", "a::attr(href)", "p::text",
    "div ::text", "img::attr(alt)", "input::attr(disabled)", "option", "svg path", "b:empty",
]  # fmt: skip


# Where the two parsers build different trees. docs/spec.md lists the same.
KNOWN_DIFFERENCES = re.compile(
    r"<(a|b|i|em|font|nobr)[ >].*<textarea"
    r"|<table.*<select.*<table"
    r"|<noscript[^>]*>(<[^>]*>)*\s"
    r"|<template.*<table.*<form",
    re.S,
)


def messy_html(chance, pieces=60, tags=TAGS):
    parts = [chance.choice(["<!doctype html>", ""])]
    for number in range(pieces):
        roll, tag = chance.random(), chance.choice(tags)
        if roll < 0.45:
            attribute = chance.choice(
                ["", "", " class=a", ' class="a b"', " id=x", f" href='/{number}'"]
            )
            parts.append(f"<{tag}{attribute}>")
        elif roll < 0.65:
            parts.append(f"</{tag}>")
        elif roll < 0.9:
            parts.append(chance.choice([f"w{number}", f" w{number} ", " "]))
        else:
            parts.append(chance.choice(ODDITIES))
    return "".join(parts)
