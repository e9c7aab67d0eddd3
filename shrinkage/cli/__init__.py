"""The ``shrinkage`` command: parse the arguments, run one command, report errors plainly."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from shrinkage import METHODS, __version__


def _input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("file", type=Path, help="CSV, TSV, .npy, .npz or Parquet, with one observation a row")
    add("--columns", **names, help="use these columns, in this order")
    add("--exclude", **names, help="leave these columns out")
    add("--missing", choices=["error", "drop"], default="error", help="drop: skip incomplete rows")
    add("--assume-centered", action="store_true", help="take the mean to be zero")
    add(
        "--rows",
        choices=["auto", "independent", "serial"],
        default="auto",
        help="serial: autocorrelated",
    )
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a first row of numbers is names",
    )
    add(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is ambiguous"
    )
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")
    add("--key", help="the array to read from an .npz file")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "shrinkage", description="Covariance matrices from few observations."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module)
        return sub

    command("demo", "demo", "shrink a batch of covariance matrices of real spectra, and score them")
    sub = command("estimate", "commands", "estimate the covariance of the columns of a file")
    _input_arguments(sub)
    sub.add_argument(
        "-o", "--output", type=Path, help=".csv, .tsv or .npy (default: CSV on standard output)"
    )
    sub.add_argument("--method", type=str.lower, choices=["auto", *METHODS], default="auto")
    sub.add_argument("--loss", help="use the spiked model with this loss, such as F1 or stein")
    sub.add_argument(
        "--outliers", choices=["auto", "keep"], default="auto", help="keep: use every row"
    )
    sub.add_argument("--half-life", type=float, metavar="ROWS", help="weight recent rows more")
    sub.add_argument("--what", choices=["matrix", "precision", "correlation"], default="matrix")
    _input_arguments(command("compare", "commands", "score each method on held-out rows of a file"))
    sub = command("tables", "commands", "regenerate the interpolation tables")
    sub.add_argument(
        "--check", action="store_true", help="only compare the stored ones with fresh ones"
    )
    sub.add_argument(
        "--out", type=Path, metavar="DIR", help="default: where the package reads them"
    )
    sub = command(
        "figures", "figures", "redraw Figures 1-4 and Tables 3-7 of Donoho, Gavish and Johnstone"
    )
    sub.add_argument("--out", type=Path, metavar="DIR", required=True)
    sub.add_argument(
        "--losses", "--loss", nargs="+", action="extend", metavar="LOSS", help="default: all 26"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"warning: {message}", file=sys.stderr
            )
            getattr(import_module(f"{__name__}.{arguments.module}"), arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has gone; keep Python's last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        message = str(error).replace('missing="drop"', "--missing drop")
        print(f"shrinkage: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
