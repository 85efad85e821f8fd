"""`pipeline demo`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("pipeline-demo"),
        metavar="DIR",
        help="where to put the shop, its spec and the dataset (default: %(default)s)",
    )


def main(options: Namespace) -> int:
    from pipeline.api.preview import preview
    from pipeline.api.run import run
    from pipeline.demo import write_demo

    mirror, spec = write_demo(options.folder)
    out = options.folder / "out"
    trial = preview(mirror, pages=8, auto=True)
    print(f"$ pipeline preview {mirror} --auto -n 8\n\n{trial.text(alerts=[])}\n")
    print("That took no selectors. With a spec of your own, you choose every column:\n")
    print(f"$ pipeline run {mirror} {out} --spec {spec}\n", flush=True)
    report = run(mirror, out, spec)
    print(f"{report}\n\nRead it with: pandas.read_parquet({(out / 'data').as_posix()!r})")
    return report.exit_status
