"""`pipeline preview`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    shared.add_spec(parser)
    shared.add_sample_size(parser, 20)
    shared.add_page_timeout(parser)


def main(options: Namespace) -> int:
    from pipeline.api.preview import preview

    spec = shared.read_spec(options)
    trial = preview(
        options.source, spec, options.pages, auto=options.auto, page_timeout=options.page_timeout
    )
    print(trial.text(trial.alerts()))
    return 0
