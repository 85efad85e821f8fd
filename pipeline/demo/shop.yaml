require: div.product
partition_by: [category]
key: [sku]
history: true
fields:
  sku: "[itemprop=sku]"
  name: h1
  category: .crumb
  price: {css: .price, type: price, required: true}
  currency: {css: .price, type: currency}
  weight_kg: {xpath: '//td[contains(text(),"Weight")]', regex: '([\d.]+) kg', type: float}
  in_stock: {css: ".product::attr(data-in-stock)", type: bool}
  tags: {css: .tags li, many: true}
