"""Measure sklearn_classic beside its peers, and write docs/benchmarks.md."""

import argparse
import importlib
import os
import pkgutil

from . import suites
from .datasets import FOLDER_VARIABLE, MissingDataError
from .race import section
from .report import machine, write_page


def main() -> None:
    modules = {
        found.name: importlib.import_module(f"{suites.__name__}.{found.name}")
        for found in pkgutil.iter_modules(suites.__path__)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(modules)}; all by default")
    parser.add_argument("--data", metavar="FOLDER", help="where the public data sets are")
    parser.add_argument(
        "--only",
        metavar="CASE",
        help="print the cases whose name holds this text, and write nothing",
    )
    options = parser.parse_args()
    if unknown := set(options.suite) - set(modules):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(modules)}")
    if options.data:
        os.environ[FOLDER_VARIABLE] = options.data

    for name in options.suite or modules:
        parts = [machine()]
        for case in modules[name].CASES:
            if (options.only or "") not in case.__name__:
                continue
            try:
                parts.append(case())
            except MissingDataError as error:
                parts.append(section(case.__name__.replace("_", " "), f"Skipped: {error}."))
            print(parts[-1], end="\n\n", flush=True)
        if options.only is None:
            titles = [module.TITLE for module in modules.values()]
            write_page({modules[name].TITLE: "\n\n".join(parts)}, titles)


if __name__ == "__main__":
    main()
