# SHOP_URL comes from the environment, for example http://127.0.0.1:8000
start:
  - ${SHOP_URL}/chairs
  - ${SHOP_URL}/tables
next: a[rel=next]
follow: ul.products a
rate: 50  # The shop is ours. Leave this out for anyone else's.
