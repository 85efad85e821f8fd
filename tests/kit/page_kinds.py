"""A small page of several kinds, in one site's frame."""

FRAME = """<!DOCTYPE html><html lang=en><meta charset=utf-8><title>{title} | Wood works</title>
<link rel=canonical href="https://wood.example/{path}">{head}
<header><nav><ul><li><a href=/>Home</a><li><a href=/shop>Shop</a><li><a href=/about>About us</a>
</ul></nav></header><main><h1>{title}</h1>{body}</main>
<footer><p>© 2021 Wood works. All rights reserved. <a href=/privacy>Privacy policy</a></footer>"""
WOODS = ["oak", "ash", "elm", "beech", "birch", "walnut", "cherry", "maple"]


def framed(title, path, part, head="", end=""):
    body = "".join(part.format(wood=wood, n=n + 11) for n, wood in enumerate(WOODS))
    return FRAME.format(title=title, path=path, head=head, body=body + end)


PAGES = {
    "article": framed(
        "Why old tables last",
        "blog/why-old-tables-last-so-long",
        "<p>A table of {wood} that has been oiled twice a year, and kept dry, will outlast the "
        "house around it. The joiners we spoke to had seen {n} of them, all still in daily use.",
        "<meta property=og:type content=article>",
    ),
    "documentation": framed(
        "API reference",
        "docs/api/reference",
        "<section><h2 id={wood}>cut_{wood}<a class=headerlink href=#{wood}>¶</a></h2><p>Returns a "
        "list of boards. The parameter <code>width</code> defaults to {n}.</p>"
        "<div class=highlight><pre>cut_{wood}(width={n})</pre></div></section>",
    ),
    "forum": framed(
        "Which wood for a table?",
        "forum/threads/which-wood.123",
        "<div class='post message'><div class=user><a class=username href=/u/{n}>user{n}</a>"
        "<span class=date>Mar {n}, 2021</span></div><div class=message-body>I made mine of {wood} "
        "and I think it's been great, but I don't know if I'd do it again. Thanks!</div>"
        "<a class=reply href=/reply>Reply</a></div>",
    ),
    "collection": framed(
        "Tables",
        "collections/tables",
        "<div class='product-card grid-item'><img src=/{n}.jpg><h3 class=product-title>"
        "<a href=/products/{wood}>Table in {wood}</a></h3><span class=price>${n}9.00</span></div>",
    ),
    "product": framed(
        "Oak table",
        "products/oak-table",
        "<label class=swatch><input type=radio name=finish>{wood}</label>",
        '<meta property=og:type content=product><script type="application/ld+json">'
        '{"@type": "Product", "name": "Oak table", "offers": {"@type": "Offer"}}</script>',
        "<p class=price>$119.00<p><button class=add-to-cart>Add to cart</button>"
        "<div class=product-description><p>This table seats six. It is made of solid wood, has "
        "an oiled finish, and comes with a warranty of ten years and free delivery.</div>",
    ),
}
