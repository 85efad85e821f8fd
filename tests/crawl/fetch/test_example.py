import subprocess
import sys
from decimal import Decimal

from databases import postgres_server, postgres_url, query  # noqa: F401
from support import ROOT, free_port


def test_the_example_goes_from_a_shop_to_a_database(postgres_url, tmp_path):  # noqa: F811
    script = ROOT / "examples/shop_to_database/main.py"
    command = [sys.executable, script, postgres_url, tmp_path, "--port", str(free_port())]
    for _ in range(2):
        subprocess.run(command, check=True, timeout=300)
        rows = query(postgres_url, "select sku, price, price_text from products order by sku")
        assert (len(rows), rows[-1]) == (24, ("table-012", Decimal("1199.99"), "$1,199.99"))
