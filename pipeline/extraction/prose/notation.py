"""How pages mark up code and formulas."""

import re
from functools import lru_cache

from pipeline.extraction.parsers.engine import RawNode

_LINE_NUMBERS = re.compile(
    r"(?<![^\s-])(?:line-?n(?:os?|um|umber)|gutter|lnt?|ln-numbers|blob-num|crayon-nums)(?!\S)"
)
_DRAWN_FORMULA = re.compile(r"katex-html|mwe-math-fallback|MathJax_Preview")
# A site uses the same few classes on every page.
_names_line_numbers = lru_cache(4096)(_LINE_NUMBERS.search)
_LANGUAGE = re.compile(
    r"(?<!\S)(?:language-|lang-|highlight-(?:source-)?|brush: ?|sourceCode )(.+)"
)
_LANGUAGE_NAME = re.compile(r"(?!(?:default|none|text|plaintext|wrap\w*)\b)\w[\w+#.-]*")
_DELIMITED_TEX = re.compile(r"\s*\\[(\[](.*)\\[)\]]\s*", re.DOTALL)
_TEX_FORMS = {
    "msup": "{}^{}", "mover": "{}^{}", "msub": "{}_{}", "munder": "{}_{}", "semantics": "{}",
    "msubsup": "{}_{}^{}", "munderover": "{}_{}^{}",
    "mfrac": r"\frac{{{}}}{{{}}}", "mroot": r"\sqrt[{1}]{{{0}}}",
}  # fmt: skip
_TEX_JOINTS = {"mtable": r" \\ ", "mtr": " & ", "mfenced": ", ", "mmultiscripts": " "}
_MAX_DEPTH = 100


def is_decoration(node: RawNode, classes: str, is_by_code: bool) -> bool:
    """Whether the element is a listing's line numbers, or the drawn copy of a formula."""
    if is_by_code and _names_line_numbers(classes):
        return not node.text().strip("0123456789.:| \t\n\xa0")
    if (node.id or "").startswith("MathJax-Element"):  # Its source is in the script that follows.
        return True
    return bool(_DRAWN_FORMULA.search(classes) and (node.prev or node.next))


def language(pre: RawNode, root: RawNode) -> str:
    """The language that a `<pre>`, its `<code>` or one of its two wrappers in `root` names."""
    code = next((child for child in pre.iter() if child.tag == "code"), None)
    for node in filter(None, (code, pre, pre.parent, pre.parent and pre.parent.parent)):
        stated = node.attributes
        by_class = _LANGUAGE.search(stated.get("class") or "")
        name = by_class[1] if by_class else stated.get("data-language") or stated.get("data-lang")
        if node.tag != "body" and (found := _LANGUAGE_NAME.match(name or "")):
            return found[0]
        if node.mem_id == root.mem_id:
            break
    return ""


def formula(node: RawNode, tag: str, stated: dict[str, str]) -> tuple[str, str] | None:
    """The element's TeX and the sign around it, if it is MathML or holds a formula's source."""
    kind, child = stated.get("type") or "", node.first_child
    if tag == "math":
        source = node.css_first('annotation[encoding="application/x-tex"]')
        tex = source.text() if source else stated.get("alttext") or _tex(node, 0)
    elif tag == "script":
        tex = node.text() if kind.startswith("math/tex") else ""
    else:
        found = child and not child.next and _DELIMITED_TEX.fullmatch(child.text_content or "")
        tex = found[1] if found else ""
    is_apart = tag == "div" or stated.get("display") == "block" or "display" in kind
    return (tex.strip(), "$$" if is_apart else "$") if tex.strip() else None


def _tex(node: RawNode, depth: int) -> str:
    children = [c for c in node.iter(True) if c.is_element_node or (c.text_content or "").strip()]
    if not any(child.is_element_node for child in children) or depth > _MAX_DEPTH:
        return str(node.text() if node.tag == "mtext" else node.text().strip())
    parts, form = [_tex(child, depth + 1) for child in children], _TEX_FORMS.get(node.tag, "")
    if form and len(parts) > 1 + ("_{}^" in form):
        if "^" in form or "_" in form:
            parts[1:] = [part if len(part) == 1 else f"{{{part}}}" for part in parts[1:]]
        return form.format(*parts)
    whole = _TEX_JOINTS.get(node.tag, "").join(parts)
    around = {"msqrt": r"\sqrt{%s}", "mfenced": "(%s)", "mtable": r"\begin{matrix}%s\end{matrix}"}
    return around.get(node.tag, "%s") % whole
