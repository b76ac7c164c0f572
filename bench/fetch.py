"""Download data sets ahead of an offline run, and check the ones that are there."""

from pathlib import Path

from bench import command
from bench.catalogue import datasets
from bench.errors import InputError


def main(arguments: list[str]) -> None:
    parser = command.Parser(
        prog="python -m bench.fetch",
        description=__doc__,
        epilog="Set BENCH_MIRROR to download from a mirror's address instead of the publishers'.",
    )
    parser.add_argument(
        "names", nargs="+", metavar="NAME", help=f"{', '.join(datasets.DATASETS)}, or tu:NAME"
    )
    parser.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="default: $BENCH_DATA, else your cache folder"
    )
    options = parser.parse_args(arguments)
    sources = {}
    for given in options.names:
        name = datasets.canonical(given, options.data_dir)
        if (source := datasets.source(name)) is None:
            raise InputError(f"{given} is a file of yours, so there is nothing to download")
        sources[name] = source

    from bench.data import named  # NumPy and SciPy, which a mistake in a name need not wait for

    for name, source in sources.items():
        count = len(named.fetch(source, options.data_dir)["labels"])
        print(f"{name}: {count:,} {datasets.task(name)}s in {named.raw_folder(source, options.data_dir)}")


if __name__ == "__main__":
    command.run(main)
