"""The commands' flags. Those of an estimate follow the declaration of its options."""

import argparse
import glob
import re
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from shrinkage import METHODS, __version__, compare
from shrinkage._spiked import singular_values
from shrinkage._spiked.noise import LEVEL
from shrinkage._support.options import OPTIONS

CODE = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
MATRICES = ("matrix", "precision", "correlation", "partial_correlation")
# The flags that name a column which describes the rows, and so is no signal.
ROLES = {
    "weights": "the column of the rows' weights",
    "groups": "the column that marks replicates",
    "epochs": "the column that marks epochs, which are pooled",
    "items": "the column that marks the items of a batch; several files are a batch too",
}


def _delimiter(text: str) -> str:
    text = {"tab": "\t", r"\t": "\t", "space": " "}.get(text.lower(), text)
    if len(text) != 1:
        raise argparse.ArgumentTypeError("give one character, tab or space")
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


def _input_arguments(parser: argparse.ArgumentParser, files: Any) -> None:
    formats = "text, Excel, Parquet, .npy or .npz; - is stdin"
    parser.add_argument("files", nargs=files, type=Path, metavar="FILE", help=formats)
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
    parser.set_defaults(half_life=None, output=None, at=[])


def _option_arguments(parser: argparse.ArgumentParser, names: Any) -> Any:
    """A flag for each option or role in `names`. One not given keeps the function's default."""
    group = parser.add_argument_group("the estimate")
    for name, option in OPTIONS.items():
        form: dict[str, Any] = {"type": option.kind}
        choices = ("auto", *METHODS) if name == "method" else option.choices
        if choices:
            form = {"type": str.lower, "choices": choices}
        elif option.kind is bool:
            form = {"action": argparse.BooleanOptionalAction}
        if name in names:
            group.add_argument(f"--{name.replace('_', '-')}", help=option.summary, **form)
    for role, summary in ROLES.items():
        if role in names:
            group.add_argument(f"--{role}", metavar="NAME", help=summary)
    return group


def _output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, help=".csv, .tsv, .npy or .npz (default: CSV on stdout)")
    add("--what", type=lambda x: x.replace("-", "_"), choices=MATRICES, default="matrix")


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

    def file_command(name: str, summary: str, files: Any = 1) -> argparse.ArgumentParser:
        sub = command(name, "commands", summary)
        _input_arguments(sub, files)
        return sub

    command("demo", "demo", "shrink a batch of covariance matrices of real spectra, and score them")
    sub = file_command("estimate", "estimate the covariance of the columns of a file", "+")
    _output_arguments(sub)
    options = _option_arguments(sub, {*OPTIONS, *ROLES} - {"target"})
    kinds = " or ".join(OPTIONS["target"].choices)
    options.add_argument("--target", metavar="FILE", help=f"shrink toward this matrix, or: {kinds}")
    sub = file_command("forecast", "forecast the covariance of the returns in a file")
    _output_arguments(sub)
    sub.add_argument("--horizon", type=int, default=1, metavar="ROWS", help="how far ahead")
    when = "forecast from the rows before each date (2021-01-31), or from so many rows"
    sub.add_argument("--at", nargs="+", action="extend", metavar="WHEN", help=when)
    sub = file_command("compare", "score each method on held-out rows of a file")
    _option_arguments(sub, signature(compare).parameters)
    sub = file_command("spikes", "test which principal components stand out of the noise", "+")
    options = _option_arguments(sub, ["noise", "assume_centered", "items"])
    options.add_argument("--level", type=float, default=LEVEL, help="the chance of a false spike")
    sub = file_command("denoise", "take white noise out of the numbers in a file")
    sub.add_argument(
        "-o", "--output", type=Path, help=".csv, .tsv or .npy (default: CSV on stdout)"
    )
    options = _option_arguments(sub, ["noise", "rank", "assume_centered"])
    options.add_argument("--loss", type=str.lower, choices=singular_values.LOSSES)
    sub = command("tables", "commands", "regenerate the interpolation tables")
    sub.add_argument("--check", action="store_true", help="only compare with the stored ones")
    sub.add_argument("--out", type=Path, metavar="DIR", help="default: the package's own folder")
    sub = command("figures", "figures", "redraw the figures and tables of Donoho et al. (2013)")
    sub.add_argument("--out", type=Path, metavar="DIR", required=True)
    sub.add_argument("--format", type=str.lower, choices=["png", "svg", "pdf"], default="png")
    sub.add_argument("--losses", "--loss", nargs="+", action="extend", help="default: all 26")
    return parser


def _expanded(file: Path) -> list[Path]:
    """The files that a pattern names, since the shells of Windows leave that to the program."""
    matches = [] if file.exists() else sorted(glob.glob(str(file)))
    return list(map(Path, matches)) or [file]


def for_file(arguments: argparse.Namespace, file: Path) -> argparse.Namespace:
    """A copy for one file. It gathers what reading settles, and `notes` of what is passed over."""
    return argparse.Namespace(**vars(arguments), file=file, notes=[])


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """The flags, and what follows from them for reading a file."""
    parser = _parser()
    given = parser.parse_args(argv)
    if "files" in given:
        given.files = [match for file in given.files for match in _expanded(file)]
        if given.files[1:] and "items" not in given:
            count = len(given.files)
            parser.error(f"{given.command} takes one file, but the pattern names {count}")
        given.timed = given.prices or given.half_life is not None or given.command == "forecast"
        given.keeps_dates = given.timed or given.command == "denoise"  # which writes them back
        given.codes = [float(code.replace(",", ".")) for code in given.na if CODE.fullmatch(code)]
        given.roles = {role: getattr(given, role) for role in ROLES if getattr(given, role, None)}
    return given
