require: div.product  # Leaves out the listing pages.
key: sku
fields:
  sku: div.product::attr(data-sku)
  name: h1
  price: {css: .price, type: price, required: true}
  price_text: .price
