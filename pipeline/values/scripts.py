"""The data in a script: JSON, or JavaScript's objects and arrays, which chompjs turns into JSON."""

import re
from collections.abc import Container, Iterator
from typing import Any

from pipeline.values.frameworks import linked, unpacked
from pipeline.values.json_text import parse_json, parse_json_start
from pipeline.values.notation import storable

# Strings and comments are matched whole, so that nothing inside one is taken for code.
_STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_COMMENT = r"//[^\n{]*+(?:\{(?!\s*\")[^\n{]*+)*+|/\*.*?(?:\*/|\Z)"
# So is a regular expression, which may hold a quote.
_REGEX = r"(?<=[(=,:])\s?/(?![/*])(?:[^/\\\n]|\\.){1,200}+/(?=[a-z]{0,6}\s?[,.;)])"
# These brackets open a block of code, an index or a CDATA section, and not data.
_NOT_DATA = r"(?:\)|=>|\b(?:try|else|do|finally))\s*+\{|(?<=[\w$\])!])\["
_START = re.compile(
    rf"JSON\.parse\(\s*+(?P<quoted>{_STRING})|{_STRING}|{_COMMENT}|{_REGEX}|{_NOT_DATA}"
    r"|(?P<data>[\[{])|__NUXT__\s*=\s*\(function\s*\((?P<names>[\w$, ]*)\)\s*\{",
    re.S,
)
# chompjs reads these as texts: `true` and the like if the next name follows closely, as it does
# in minified code, and the others always.
_CONSTANTS = {
    "true": "true", "!0": "true", "false": "false", "!1": "false",
    "null": "null", "undefined": "null", "void 0": "null", "NaN": "null",
}  # fmt: skip
_INSIDE = re.compile(
    rf"(?P<string>{_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<opens>[\[{{])|(?P<closes>[\]}}])"
    rf"|(?<![\w$.])(?P<constant>{'|'.join(_CONSTANTS)})(?=\s*+[,\]}}])"
    r"|(?<![\w$.])(?P<code>[(/]|[!+-]{0,2}(?:[^\W\d]|\$)[\w$]*+(?![\w-]{0,99}+\s*+:))"
    # It takes a code such as 0123 for an octal number.
    r"|(?<=[\s:,\[])(?P<padded>0\d++(?:\.\d++)?)(?=\s*+[,\]}])",
    re.S,
)
_CODE = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)|[][(){{}},]", re.S)
# It also leaves the escapes that JavaScript has and JSON lacks.
_ESCAPE = re.compile(r"""\\(?:x(\w\w)|u\{(\w{1,6})\}|(["'`\\/bfnrtu])|\r?\n|(.))""", re.S)
_ASSIGNMENT = re.compile(
    rf"""\s*([\w$]+)(?:\.([\w$]+)|\[(\d+|"[^"]*")\])\s*=((?:{_STRING}|[^;"'`])*+);"""
)
_RETURN = re.compile(r"\s*return\s*(?=\{)")
_CALL = re.compile(rf"""[\s;]*\}}\s*\)?\(((?:{_STRING}|\([^()]*\)|[^()"'`])*+)\)""")
# A noncharacter, which marks a text as a variable's name.
_VARIABLE = "\ufdd0"


def script_values(text: str) -> Iterator[Any]:
    """The JSON that `text` is, or else each outermost object and array in it.

    Raises ValueError after the last, if one could not be read or there was none.
    """
    try:
        whole = parse_json(text)
    except ValueError:
        pass
    else:
        yield unpacked(whole)
        return
    position, is_first, reason = 0, True, None
    while token := _START.search(text, position):
        position = token.end()
        if not token.lastgroup:
            continue
        try:
            if token["quoted"]:
                value = parse_json(_from_javascript(f"[{_ESCAPE.sub(_plain, token['quoted'])}]")[0])
            elif token["names"] is not None:
                value, position = _returned(text, position, re.findall(r"[\w$]+", token["names"]))
            # Most assignments are of plain JSON. A failure costs time by its position, so try once.
            elif is_first and (read := parse_json_start(text, token.start())):
                value, position = read
            else:
                literal, position = _literal_at(text, token.start())
                value = _from_javascript(literal)
        except (ValueError, RecursionError) as error:
            reason = reason or str(getattr(error, "msg", error))
        else:
            yield value
        is_first = False
    if reason or is_first:
        raise ValueError(f"not JSON or a JavaScript object ({reason or 'there is none'})")


def _returned(text: str, start: int, names: list[str]) -> tuple[Any, int]:
    """Nuxt 2's state, and its end. A function returns it, and is given the values that repeat."""
    known, assignments = set(names), []
    while assignment := _ASSIGNMENT.match(text, start):
        assignments.append(assignment.groups())
        start = assignment.end()
    body = _RETURN.match(text, start)
    state, end = _literal_at(text, body.end(), known) if body else ("", start)
    if not (call := _CALL.match(text, end)):
        raise ValueError("Nuxt's state is cut off, or only a run could tell it")

    def listed(code: str) -> Any:
        return _from_javascript(_literal_at(f"[{code}]", 0, known)[0])

    arguments = re.sub(r"(?<![^,])Array\(\d+\)(?![^,])", "[]", call[1])
    given = {_VARIABLE + name: each for name, each in zip(names, listed(arguments), strict=False)}
    for name, key, index, code in assignments:
        if type(holder := given.get(_VARIABLE + name)) is list:
            holder += listed(code)
        elif type(holder) is dict:
            holder[key or str(parse_json(index))] = next(iter(listed(code)), None)
    copy = linked(lambda v: given.get(v) if type(v) is str and v.startswith(_VARIABLE) else v)
    return copy(_from_javascript(state)), call.end()


def _literal_at(text: str, start: int, variables: Container[str] = ()) -> tuple[str, int]:
    """The object or array that starts there, in the form that chompjs reads right, and its end."""
    pieces: list[str] = []
    depth = 0
    while token := _INSIDE.search(text, start):
        kind, piece, end = token.lastgroup, token[0], token.end()
        if kind == "code" or (piece[0] == "`" and "${" in piece):
            # Only a run could tell its value. chompjs would give the code as a text.
            end = _end_of_code(text, token.start())
            code = text[token.start() : end].strip()
            piece = f'"{_VARIABLE}{code}"' if code in variables else "null  "
        elif kind == "string" and "\\" in piece:
            piece = _ESCAPE.sub(_plain, piece)
        elif kind == "constant":
            piece = f"{_CONSTANTS[piece]}  "
        elif kind == "padded":
            piece = f'"{piece}"'
        pieces += (text[start : token.start()], piece if kind else " ")
        start = end
        depth += (kind == "opens") - (kind == "closes")
        if not depth:
            return "".join(pieces), start
    return "", len(text)


def _end_of_code(text: str, start: int) -> int:
    """Where the comma or bracket stands that ends an expression."""
    depth = 0
    for token in _CODE.finditer(text, start):
        if not depth and token[0] in ",]})":
            return token.start()
        depth += (token[0] in "[{(") - (token[0] in "]})")
    return len(text)


def _plain(escape: re.Match[str]) -> str:
    if escape[3]:
        return escape[0]
    try:
        character = chr(int(escape[1] or escape[2], 16))
    except (TypeError, ValueError):
        return escape[4] or ""
    return f"\\u{ord(character):04x}" if character <= "\uffff" else character


def _from_javascript(literal: str) -> Any:
    from chompjs import parse_js_object

    if not literal:
        raise ValueError("a bracket or quote is never closed")
    return parse_js_object(storable(literal).replace("\0", "\ufffd"), loader=parse_json)
