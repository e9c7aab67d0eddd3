"""Check that every guard has a test that fails without it. Run by hand, from the project's root:

    python tests/guards.py [shrinkage/_spiked shrinkage/denoising.py ...]

A guard is a module's constant whose comment cites a test. Constants on adjoining lines share a
comment, and a keyword argument of a record may have its own. Each is moved far up and far down,
and the cited tests must then fail. A MOST_ constant is only moved up, and a LEAST_ or FEWEST_ one
only down, since that turns it off. For any other, read whether the way that fails is "off".

The libraries are imported once. Each trial is a fork that imports the package with one expression
changed, so the change also reaches default arguments and the modules that import it by name.
"""

import ast
import importlib
import os
import re
import resource
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import pytest

LIBRARIES = "numba", "scipy.stats", "pandas", "sklearn.covariance", "narwhals", "mpmath"
SECONDS = 120
BYTES = 6 << 30
PASSES = "passes"
# Sizes and tolerances change the speed or the last digits, and need no test of their own.
PLAIN = re.compile(
    r"SIZE|BLOCK|CHUNK|STRIP|TILE|WIDTH|VALUES|BYTES|STEP|TOLERANCE|PRECISION|DIGITS|VERSION"
    r"|TINY|HUGE|SMALLEST|LARGEST|PRINTED|SHOWN|LISTED|SECOND|MINUTE|HOUR|DAY"
)


class Constant(NamedTuple):
    path: Path
    name: str
    value: ast.expr
    tests: tuple[str, ...]


def numbers_in(value):
    nodes = [node for node in ast.walk(value) if isinstance(node, ast.Constant)]
    return [node for node in nodes if type(node.value) in (int, float)]


def cited(lines):
    comments = " ".join(line.partition("#")[2] for line in lines)
    return tuple(re.findall(r"\btest_\w+\b(?!\.py)", comments))


def constants_of(path):
    source = path.read_text()
    lines = source.splitlines()
    shared = ()
    previous_end = -1
    for statement in ast.parse(source).body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
            continue
        first = statement.lineno - 1
        start = first
        while lines[start - 1].startswith("#"):
            start -= 1
        own = cited(lines[start : first + 1])
        if own or first != previous_end:
            shared = own
        previous_end = statement.end_lineno
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        name = ast.unparse(target)
        if not name.isupper() or not numbers_in(statement.value):
            continue
        if not own and PLAIN.search(name):
            continue
        fields = [
            Constant(path, f"{name}.{field.arg}", field.value, cited([lines[field.lineno - 1]]))
            for field in getattr(statement.value, "keywords", [])
            if field.lineno > statement.lineno
        ]
        yield from fields or [Constant(path, name, statement.value, shared)]


@cache
def places_of_tests():
    places = {}
    for path in sorted(Path("tests").rglob("test_*.py")):
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE):
            places.setdefault(name, []).append(f"{path}::{name}")
    return places


def moved(value, way):
    """A count stays a whole number, and small enough to be the size of an array."""
    if isinstance(value, tuple):
        return tuple(moved(each, way) for each in value)
    if isinstance(value, int):
        return value * 1000 if way == "up" else 0
    return value * (1e30 if way == "up" else 1e-30)


def change_on_import(constant, way):
    """Have the constant's module compiled with its value passed through `moved`."""
    ordinary = SourceFileLoader.get_code

    class Mover(ast.NodeTransformer):
        def visit(self, node):
            if ast.dump(node, include_attributes=True) != wanted:
                return self.generic_visit(node)
            mover = ast.parse("__import__('__main__').moved", mode="eval").body
            return ast.Call(mover, [node, ast.Constant(way)], [])

    def get_code(loader, name):
        if Path(loader.path) != constant.path.resolve():
            return ordinary(loader, name)
        tree = Mover().visit(ast.parse(constant.path.read_text()))
        return compile(ast.fix_missing_locations(tree), loader.path, "exec")

    wanted = ast.dump(constant.value, include_attributes=True)
    SourceFileLoader.get_code = get_code
    if "_kernels" in constant.path.parts:  # Cached code holds the old value, and must keep it.
        os.environ["SHRINKAGE_PLAIN_NUMBA"] = "1"


class Reporter:
    """A plugin that tells the parent process how the first failure came about."""

    def __init__(self, pipe):
        self.pipe = pipe

    def pytest_exception_interact(self, call):
        is_assertion = call.excinfo.errisinstance((AssertionError, pytest.fail.Exception))
        outcome = "fails" if is_assertion else f"raises {call.excinfo.typename}"
        os.write(self.pipe, outcome.encode())


def trial(tests, constant=None, way=None):
    """Run the tests in a fork, and say how that ended."""
    places = [place for test in tests for place in places_of_tests()[test]]
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        code = 1
        try:
            signal.alarm(SECONDS)
            resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            if constant:
                change_on_import(constant, way)
            arguments = ["-x", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", *places]
            code = pytest.main(arguments, [Reporter(writing)])
        finally:
            os._exit(code)
    os.close(writing)
    status = os.waitpid(child, 0)[1]
    with os.fdopen(reading) as pipe:
        return (pipe.read() or "does not finish") if status else PASSES


@cache
def passes_as_it_is(test):
    return trial([test]) == PASSES


def verdict(constant):
    """Whether the guard is tested, and what was found."""
    missing = [test for test in constant.tests if test not in places_of_tests()]
    if missing:
        return False, f"there is no {', '.join(missing)}"
    if not all(map(passes_as_it_is, constant.tests)):
        return False, "its tests fail as it is"
    ways = ["up", "down"]
    if constant.name.startswith("MOST_"):
        ways = ["up"]
    elif constant.name.startswith(("LEAST_", "FEWEST_")):
        ways = ["down"]
    outcomes = {way: trial(constant.tests, constant, way) for way in ways}
    is_tested = any(outcome != PASSES for outcome in outcomes.values())
    return is_tested, "; ".join(f"{way}: {outcome}" for way, outcome in outcomes.items())


def main(prefixes):
    sys.path.insert(0, os.getcwd())
    for library in LIBRARIES:
        with suppress(ImportError):
            importlib.import_module(library)
    paths = [path for path in Path("shrinkage").rglob("*.py") if str(path).startswith(prefixes)]
    if not paths:
        sys.exit(f"no module's path starts with {' or '.join(prefixes)}")
    constants = [constant for path in sorted(paths) for constant in constants_of(path)]
    print("Numbers that cite no test:")
    for path, name, value, tests in constants:
        if not tests and not any(isinstance(node, ast.Name) for node in ast.walk(value)):
            print(f"     {path} {name} = {ast.unparse(value)}")
    print("Guards:", flush=True)
    faults = 0
    for constant in constants:
        if constant.tests:
            is_tested, found = verdict(constant)
            faults += not is_tested
            mark = "ok  " if is_tested else "BAD "
            print(f"{mark} {constant.path} {constant.name}: {found}", flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(tuple(sys.argv[1:]) or ("shrinkage",)))
