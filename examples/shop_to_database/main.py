"""From a paginated shop on loopback to the table `products` of a database.

    python main.py postgresql://user@localhost/shop WORK_FOLDER

Running it again with the same WORK_FOLDER changes nothing in the table.
"""

import argparse
import os
import threading
from pathlib import Path

from shop import open_shop

import pipeline

HERE = Path(__file__).parent

parser = argparse.ArgumentParser(description="Fetch, extract and load a made-up shop.")
parser.add_argument("database", help="postgresql://... or mongodb://...")
parser.add_argument("work", type=Path, help="a folder for the pages and the dataset")
parser.add_argument("--port", type=int, default=8000, help="the shop's (default: 8000)")
options = parser.parse_args()
pages, dataset = options.work / "pages", options.work / "products"

with open_shop(options.port) as shop:
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    os.environ["SHOP_URL"] = f"http://127.0.0.1:{shop.server_port}"
    print(pipeline.fetch_pages(HERE / "fetch.yaml", pages), end="\n\n")
    shop.shutdown()

print(pipeline.run(pages, dataset, HERE / "spec.yaml"), end="\n\n")
print(pipeline.load_table(dataset, options.database, table="products"))
