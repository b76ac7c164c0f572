"""Redraw the tables, the figures and the page from results folders. Nothing is trained."""

import csv
from pathlib import Path

from bench import command
from bench.errors import InputError
from bench.suite.loading import parse_depths


def parser() -> command.Parser:
    parser = command.Parser(prog="python -m bench.report", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER", help="merged; default: results/depth under --out")
    add("--models", metavar="A,B", help="keep only these models or curves")
    add("--depths", metavar="1-8|2,4,8", help="keep only these depths")
    add("--baseline", metavar="CURVE", help="take differences from this curve (default: the suite's)")
    add("--out", type=Path, default=Path(), metavar="DIR", help="write to DIR/plots/<suite> (default: here)")
    return parser


def main(arguments: list[str]) -> None:
    options = parser().parse_intermixed_args(arguments)
    depths = () if options.depths is None else parse_depths(options.depths)
    # Read as a CSV row, so that a curve's name with a comma in it can be given in double quotes.
    names = (
        [] if options.models is None else next(csv.reader([options.models], skipinitialspace=True)) or [""]
    )

    from bench import analysis, store  # pandas takes longer to load than --help may

    folders = options.folders or [options.out / "results" / "depth"]
    results = store.read(*folders)
    if results.runs.empty:
        raise InputError(f"no run of the last sweep is on file in {', '.join(map(str, folders))}")
    results = analysis.narrow(results, names, depths)
    folder = options.out / "plots" / store.safe_name(results.sweep["suite"]["name"])
    summary = analysis.summarise(results)
    paths = analysis.publish(results, folder, options.baseline, summary)
    print(analysis.terminal_report(results, summary, options.baseline), end="\n\n")
    print("Wrote", *paths, sep="\n  ")


if __name__ == "__main__":
    command.run(main)
