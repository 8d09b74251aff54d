"""Fit raw tables with no arguments, then search k, tau and eta, beside scikit-learn's models."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .tour.comparisons import comparisons
from .tour.no_arguments import report_fits, run_fits
from .tour.searches import report, run_searches


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m sklearn_classic", description=__doc__)
    parser.add_argument("--plots", metavar="DIR", type=Path, help="also write pictures into DIR")
    folder = parser.parse_args(arguments).plots
    if folder is not None:
        # Before the fits, so that nobody waits for them only to be refused.
        try:
            from .tour.pictures import write_pictures

            folder.mkdir(parents=True, exist_ok=True)
        except (ModuleNotFoundError, OSError) as error:
            parser.error(str(error))

    print("With no arguments, on raw tables\n", flush=True)
    print(report_fits(run_fits()))
    print("\n\nSearches over k, tau and eta\n", flush=True)
    results = run_searches(comparisons())
    print(report(results))
    if folder is not None:
        print("\nPictures:", *write_pictures(results, folder), sep="\n  ")


if __name__ == "__main__":
    main()
