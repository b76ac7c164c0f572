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
    names = [name for name, source in datasets.SOURCES.items() if source.download]
    parser.add_argument("names", nargs="+", metavar="NAME", help=", ".join(names))
    parser.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="default: $BENCH_DATA, else your cache folder"
    )
    options = parser.parse_args(arguments)
    requests = {}
    for given in options.names:
        request = datasets.find(given, data_dir=options.data_dir)
        if request.source.download is None:
            raise InputError(f"{given} is not downloaded, so there is nothing to fetch")
        requests[request.name] = request

    with command.uninterrupted():  # NumPy and SciPy, which a mistake in a name need not wait for
        from bench.data.sources import named

    for name, request in requests.items():
        count = len(named.read(request)["labels"])
        print(f"{name}: {count:,} {request.source.task}s in {named.raw_folder(request)}")


if __name__ == "__main__":
    command.run(main)
