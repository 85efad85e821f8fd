"""One pass over a page's bytes that copies out the anchors, inside their ancestors' tags.

The pass follows the HTML standard's tokenizer and its stack of open elements. The short page that
it writes gives the parser the same anchors, in the same order, with the same content and the same
ancestors, for these reasons:

1. It leaves markup out only while the stack and the form pointer are the parser's whole state:
   every active formatting element is open, and the insertion mode follows from the stack. An
   element that its own end tag closes then leaves no trace.
2. Each start tag that it writes closes nothing when read on the stack written before it, and each
   end tag that it writes names the current element. So the parser rebuilds that very stack.
3. An anchor's content is copied, less at most attributes that neither the spec nor the parser
   looks at, and is then read in the state that it had.
4. At a misnested formatting element or form, it writes the open elements and copies byte for byte
   until the first point holds again. So the parser does the same mending on both pages.
5. On any other markup it writes the open elements and copies the rest of the page, which is then
   read in the state that it had too. If the rest, or a mending, could bring what was left out into
   view, it asks for the whole page.
6. It stops early only if no anchor can follow, and nothing that follows can move or change what
   it wrote: no written table or formatting element is open, and no `<html>`, `<body>` or
   `<frameset>` tag is left.

An image or the like, of which no selector asks more than its own attributes, is written without
its ancestors, and without the attributes that no selector names. Where no anchor needs its
ancestors, the pass first tries `skipping` most tags, which has an argument of its own.

"May match" is loose, since the parser has the last word. "Has matched", which lets a selector
that wants its first match stop looking, is exact.

Only the process that compiles this package imports its modules, except for `layout`.
"""
