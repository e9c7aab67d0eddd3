"""The ``shrinkage`` command: parse the arguments, run one command, report errors plainly."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from shrinkage import METHODS, __version__


def _delimiter(text: str) -> str:
    text = {"tab": "\t", r"\t": "\t", "space": " "}.get(text.lower(), text)
    if len(text) != 1:
        raise argparse.ArgumentTypeError("give one character, tab or space")
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


def _input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="text, Excel, Parquet, .npy or .npz; - is stdin")
    add = parser.add_argument_group("reading the file").add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME", "default": []}
    add("--columns", **names, help="use these columns, in this order")
    add("--exclude", **names, help="leave these columns out")
    add("--prices", action="store_true", help="the columns are prices: use their returns")
    add("--transpose", action="store_true", help="the file has one observation a column")
    add("--na", action="append", default=[], metavar="VALUE", help="a code for a missing value")
    add("--skip-rows", type=_count, default=0, metavar="N", help="pass over the first N rows")
    add("--last-row", type=_count, metavar="N", help="read no further than row N of the file")
    add("--header", action=argparse.BooleanOptionalAction, help="a first row of numbers is names")
    add("--delimiter", type=_delimiter, metavar="D", help="one character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if ambiguous")
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    add("--key", help="the array to read from an .npz file")
    parser.set_defaults(groups=None)
    add = parser.add_argument
    add("--missing", choices=["error", "drop"], default="error", help="drop: skip incomplete rows")
    add("--assume-centered", action="store_true", help="take the mean to be zero")
    add("--rows", choices=["auto", "independent", "serial"], default="auto")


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
    if argv is None:  # The process is ours. Searching its imports for cycles is a fifth of a run.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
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
    except MemoryError as error:
        print(f"shrinkage: error: out of memory. {error}".strip(), file=sys.stderr)
        return 1
    except (ValueError, TypeError, OSError, ImportError) as error:
        message = str(error).replace('missing="drop"', "--missing drop")
        print(f"shrinkage: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
