import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.shared import CHECKOUT

# `compression` is in the standard library from Python 3.14, and `backports` has it before that.
BY_PYTHON_VERSION = {"compression", "backports"}


def name_of(requirement):
    return re.sub("[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            yield from (name.partition(".")[0] for name in names)


def test_every_library_that_we_import_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [
        each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed
    ]
    declared = set(map(name_of, [*project["dependencies"], *extras]))
    imported = {name for path in (CHECKOUT / "nutchscrapy").rglob("*.py") for name in imported_by(path)}
    libraries = imported - sys.stdlib_module_names - BY_PYTHON_VERSION - {"nutchscrapy"}
    providers = packages_distributions()
    assert "scrapy" in libraries
    assert {
        name for name in libraries if declared.isdisjoint(map(name_of, providers.get(name, [name])))
    } == set()
