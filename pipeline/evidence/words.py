"""What shops call things, in their class names and in their text. All is in lower case."""

import re


def _any(phrases: str, before: str = "", after: str = "") -> re.Pattern[str]:
    """A pattern for any of the comma-separated regular expressions."""
    choices = "|".join(phrase.strip() for phrase in re.split(r",\s", phrases))
    return re.compile(f"{before}(?:{choices}){after}")


# The edges of a word, in scripts that put spaces between words.
_START, _END = r"(?<![a-zà-žа-яё])", r"(?![a-zà-žа-яё])"


def in_names(*names: str | None) -> str:
    """Classes and ids, with camelCase, dashes and underscores turned into spaces."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]+", " ", " ".join(filter(None, names))[:500]).lower()


# These search what `in_names` gives.
PRICE_CLASS = _any(
    r"price, prix, preis, precio, prezzo, preco, prijs, \bpris, cena, fiyat, \bprc, "
    r"\bcost\b, \bmoney\b, hinta, kaina, \bpret\b, harga, cijena"
)
CURRENT_CLASS = _any(
    r"current, final, special, \bsale, \bnow\b, \bnew ?price, \bour ?price, actual, "
    r"\bmain ?price, selling, \bdeal, dealprice, reduced, discounted, promo, "
    r"\boffer ?price, \bbuy ?box, \bpdp"
)
FORMER_CLASS = _any(
    r"\bold, priceold, \bwas\b, wasprice, strike, strok, struck, line ?through, crossed, "
    r"\brrp, \buvp, \bcompare$, "
    r"msrp, compare ?(at|price), \blist ?price, original, previous, \bbefore, \bprev\b, barre, "
    r"\bstreich, market ?price, \bdel\b, \borig\b, slash, \binitial ?price, \bretail ?price, "
    r"\bprice (antes|de|through|compare)\b, \b(ancien|alt|oud|anterior)\b, tachado, durchgestrichen"
)
OTHER_AMOUNT_CLASS = _any(
    r"\bsav(e|ing), shipping, deliver, \bunit ?price, \bper\b, \bbase ?price, instal, monthly, "
    r"financ, credit, bonus, coupon, cashback, \bexcl(?!usi), \bex ?vat, subtotal, warranty, \bfee"
)
ASIDE_CLASS = _any(
    r"related, recommend, \breco\b, similar, \bup ?sell, \bcross ?sell, "
    r"also ?(bought|like|view), recently, viewed, accessor(y|ies)\b, \bmini ?(cart|basket|bag), "
    r"suggest, sponsor, \bbest ?sell, breadcrumb, (^|site |page |main |global |nav )footer\b, "
    r"\b(mega|main|nav) ?menu, \bnavbar, cookie, newsletter, \bmodal\b"
)

FORMER_PRICE = _any(
    r"was, rrp, msrp, m\.?r\.?p, list price, (regular|original|old|retail) price, compare at, "
    r"uvp, statt, vorher, antes, avant, au lieu de, prix conseillé, listino, anziché, "
    r"adviesprijs, старая цена, 原價, 原价, 定價, 定価, 市價, 市场价, 參考價, 정가, "
    r"(typical|previous|normal|suggested|market) price, reg\., originally, valued at, "
    r"retail(?=:), før, "
    r"(ord\.?|ordinarie|tidigare|vejl\.?|veil\.?) pris, førpris, (běžná|původní) cena, "
    r"cena (regularna|katalogowa), 30 dni, najniższa cena, piyasa fiyatı, "
    r"giá (thị trường|gốc|niêm yết), "
    r"ราคาปกติ, harga normal, 小売価格, 参考価格, 通常価格, 吊牌价, 划线价, 소비자가, 정상가",
    _START,
    _END,
)
CURRENT_PRICE = _any(
    r"now, only, sale, special, our price, your price, jetzt, nur, ahora, por, oferta, voor, nu, "
    r"nå, nyt, teraz, 促销, 促銷, 特價, 特价, 優惠價, 折扣價, 售價, 販売価格, 할인가",
    _START,
    _END,
)
OTHER_AMOUNT = _any(
    r"sav(e|ings?), off, shipping, delivery, postage, over, above, spend, coupon, voucher, "
    r"deposit, instal+ments?, payments?, rate di, raten, mensualités, parcelas, "
    r"discount(?! price), rabatt, remise, réduction, korting, members?, subscri\w+, with code, "
    r"monthly, monatlich, grundpreis, cashback, points, бонус\w*, "
    r"versand\w*, spar\w+, livraison, économi\w+, env[ií]o, "
    r"ahorr\w+, cuotas?, frete, portes, spedizion\w, risparmi\w*, verzend\w+, dostaw\w, "
    r"доставк\w, скидк\w, эконом\w+, выгода, кредит, рассрочк\w, 運費, 运费, 送料, 免運, 滿, "
    r"满, 배송비, "
    r"משלוח, شحن, kargo, frakt, doprav\w, szállítás\w*, livrare, toimitus\w*, "
    r"gift ?wrap\w*, earn, rewards?, gift card, pfand, used (for|from), protection plan, "
    r"[ée]co-?(part\w*|taxe), oszczędz\w+, ušetří\w+, "
    r"economise\w+, bespaar\w*, tiết kiệm, trả góp, hemat, cicilan, ประหยัด, 立减, 立減, 现省, "
    r"現省, 節省, 节省, ^省, 券, 引き, 割引(?!価格), 할인(?! ?(가|판매가)), 적립\w*, 쿠폰",
    _START,
    _END,
)
# `$5 off` and `$5 shipping`, but not `$5 + shipping` or `$20 save 10%`.
OTHER_AMOUNT_AFTER = re.compile(rf"[ :(]*(?:de |di |d')?(?!save){OTHER_AMOUNT.pattern}")
# Words such as `Free delivery` or `incl. delivery`, which leave the amount beside them a price.
FREE_BADGE = re.compile(
    r"(?:free|kostenlos\w*|gratis|бесплатная|darmowa) \w+$|\w+ (?:gr[aá]tis|gratuit\w?|offerte)$"
    r"|\w+frei$|免運費?$|送料無料$|\b(?:in[ck]l\w*\.?|after|со|day) \w+ ?:? ?$"
)
# After an amount, these make it one for each unit, month or instalment.
PER_UNIT = re.compile(
    r"\W{0,2}(?:[x×] ?(?=\d)|/|per |pro |par |por |al |в |за )\s*\d*\s*"
    rf"(?:kg|g|l|ml|oz|lb|count|mo|month|monat|mtl|mois|mes|mês|mese|мес|кг|week|wk|bulan){_END}"
)
PRICE_LABEL = _any(
    r"price, now, preis, prix, precio, prezzo, preço, prijs, pris, cena, hinta, hind, ár, "
    r"fiyat\w?, цена, ціна, 價, 价, 価格, 판매가, giá, harga",
    _START,
    r"\W*$",
)
BUY = _any(
    r"add to (my |shopping )?(cart|bag|basket|trolley|order), buy( it)?( now)?, order now, "
    r"pre-?order, in den (warenkorb|einkaufswagen), (jetzt )?kaufen, ajouter au panier, "
    r"contact (the )?seller, make (an )?offer, place bid, reply to (this )?ad, "
    r"acheter, comprar?, (añadir|agregar|adicionar) a\w? (la )?(carr\w+|cest\w|bolsa|sacola), "
    r"aggiungi al carrello, acquista, in (de |het |mijn )?winkel\w+, bestel\w*, "
    r"(dodaj )?do koszyka, kup teraz, (přidat )?do košíku, koupit, kosárba, adaugă în coș, "
    r"sepete ekle, lägg i \w+, köp, kjøp, køb, læg i kurv, legg i \w+, lisää ostoskoriin, "
    r"(lisa )?ostukorvi, į krepšelį, (добавить )?в корзину, купить, купити, купи, "
    r"προσθήκη στο καλάθι, 加入購物車, 加入购物车, 立即購買, 立即购买, 直接購買, "
    r"カートに入れる, 장바구니 담기, 구매하기, mua ngay, thêm vào giỏ, beli sekarang, "
    r"أضف إلى السلة, הוספה לסל",
    r"^\W*",
    _END,
)
OUT_OF_STOCK = _any(
    r"out.of.stock, ^sold\W*$, sold out, (currently |temporarily )?unavailable\W*$, "
    r"no longer available, not in stock, ausverkauft, "
    r"nicht (mehr )?(verfügbar|lieferbar|auf lager|vorrätig), épuisé, rupture de stock, "
    r"indisponible, agotado, sin stock, no disponible, esgotado, indisponível, esaurito, "
    r"non disponibile, uitverkocht, niet (op voorraad|leverbaar), niedostępny, vyprodáno, "
    r"slutsåld, udsolgt, utsolgt, loppuunmyyty, tükendi, stokta yok, нет в наличии, "
    r"(pas|plus) en stock, fora de estoque, sem (estoque|stock), n[ei]\w* (je )?skladem, "
    r"(ej|inte) i lager, slut i lager, ikke på lager, ei varastossa, 没有货, 无货, 無貨, "
    r"немає в наявності, 售完, 缺貨, 缺货, 售罄, 在庫切れ, 売り切れ, 품절, hết hàng",
    _START,
)
IN_STOCK = _any(
    r"(?<!back )in stock, auf lager, (sofort )?lieferbar, en stock, em estoque, em stock, "
    r"op voorraad, disponibile, i lager, på lager, varastossa, skladem, dostępny, stokta, "
    r"в наличии, в наявності, 有货, 現貨, 在庫あり, còn hàng",
    _START,
)

_NUMBER = r"(?:number|no|nr|num|code|id|[#]|ref(?:erence)?)"
SKU_LABELS = rf"""(?:\w+\ )?sku(?:\ ?{_NUMBER}|\(s\))?|asin
|^(?:(?:code|symbol|clave)(?=\ ?:)|kod|kód|kods|kodas|kood|κωδ)|(?:order|quick)\ code
|(?:kod|kód|číslo|numer|nr|šifra|id|réf(?:érence)?|code?|код|артикул|номер)\.?\ (?:на\ )?
 (?:produ\w+|proizvoda|to[vw]aru|zboží|art(?:i[ck]l\w)?|kat(?:alogowy)?|товар[ау]|продукта)
|(?:\w+\ (?=item))?(?:item|product|article|art|stock|catalog(?:ue)?|cat|style|listing|ad|post|web)
 \.?[ -]?{_NUMBER}
|(?:\w+-)?(?:artikel|art|bestell|best|produkt|product|vare|katalog)\.?[ -]?
 (?:nummer|nr|code|kode|id)
|(?:our\ )?r[ée]f(?:[ée]rence|erencia|erência|erenz|erentie)?(?:\ {_NUMBER}|\ intern[ae])?
|riferimento
|c[oó]d(?:igo|ice)?\.?(?:\ (?:d[eo]l?\ )?(?:produ[c]?to|prodotto|articolo|art[ií]culo|produs))?
|indeks|cikkszám|(?:ürün|stok)\ (?:kodu|no)|vörunúmer
|tuote(?:numero|koodi|nro)|tootekood|prekės\ kodas|preces\ kods|šifra|κωδικός(?:\ προϊόντος)?
|артикул|арт|код|кат\.\ ?(?:номер|№)
|商品(?:番号|編號|编号|编码|貨號)|商品货号|產品編號|品番|貨號|货号
|(?:상품|제품)\ ?(?:번호|코드)|mã\ (?:sản\ phẩm|sp|hàng)|รหัสสินค้า|מק["״]ט
|קוד\ (?:מוצר|פריט)|رمز\ المنتج|کد\ (?:محصول|کالا)
|(?:nr|n\.?[°º]|n[uú]m[eé]ro?)\.?\ ?(?:d['’]|d[eo]\ |de\ l['’])?
 (?:ref(?:erencyjny)?|art(?:ykułu|icle|[ií]culo|icolo)?|produ(?:it|c?to)|objet|oggetto)
|(?:katalogové|kat\.|objednací)\ číslo|termékkód|kode\ produk|商品コード|管理番号
|номер\ объявления"""
MODEL_LABELS = rf"""mpn|(?:\w+\.?\ )?(?:model|part|mfr|mfg)\.?\ ?{_NUMBER}|model[lo]?|modèle
|^(?:item|article|artikel|art[ií]c[ou]lo|id)(?=\ ?:)|réf\.?\ fabricant
|(?:hersteller|modell)nummer|модель|型號|型号|型番|모델명"""
GTIN_LABELS = r"""(?:ean|gtin|isbn)(?:[ -]?(?:13|code))?|upc|barcode|jan(?:コード)?|штрих-?код
|código\ de\ barras|code\ ean"""
BRAND_LABELS = r"""brand(?:\ name)?|manufacturer|marke|hersteller|marque|marca|merk|marka|märke
|make/manufacturer|produttore|fabricant|varumärke|m[æe]rke|gyártó|márka|produc[aă]tor
|značka|výrobc[ae]|producent|fabricante|бренд|производитель|виробник|торговая\ марка|品牌|ブランド
|メーカー|브랜드|thương\ hiệu|מותג|kaubamärk|tuotemerkki"""
