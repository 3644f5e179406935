"""Checks that dependencies point one way. Run it at the top of the checkout.

A module is src/PATH.c with include/PATH.h and, if there is one, include/PATH_internal.h. It depends
on each module whose header it includes, and on each whose global function or variable its .c file
names. No two modules may depend on each other, even through others, and a folder may use only the
folders below it in layers.txt. What is inside an output's folder is private to it.
output/http_client/ is no output: every output that speaks HTTP may use it. Nor is
output/archive/ private: each store of objects builds on it, and so does `outboxd verify`.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

LAYERS = Path("tests/lint/layers.txt")
INCLUDE = re.compile(r'^\s*#\s*include\s+"(.+?)(?:_internal)?\.h"', re.M)
NOT_CODE = re.compile(r'''/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'''', re.S)
# clang-format starts a definition in the first column, and a function's body on a line of its own.
DEFINITION = re.compile(r"^(static )?[A-Za-z][\w\s*]*?(\w+)(?:\([^;{]*\)\n\{|(?:\[\w*\])* =)", re.M)
TYPE = re.compile(r"^(?:struct|enum|union) (\w+) \{", re.M)
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!struct )(?<!enum )\w+")


def read_layers():
    """The depth of each folder."""
    lines = [line.split("#")[0].split() for line in LAYERS.read_text().splitlines()]
    return {folder: depth for depth, folders in enumerate(lines) for folder in folders}


def read_dependencies():
    """For each module, the modules that it depends on, each with one reason."""
    texts, code = defaultdict(str), defaultdict(str)
    for path in sorted([*Path("include").rglob("*.h"), *Path("src").rglob("*.[ch]")]):
        module = Path(*path.parts[1:]).with_suffix("").as_posix().removesuffix("_internal")
        texts[module] += path.read_text()
        if path.suffix == ".c":
            code[module] += NOT_CODE.sub("", path.read_text())
    defined = {module: DEFINITION.findall(code[module]) for module in texts}
    owners = {name: module for module, names in defined.items()
              for static, name in names if not static}

    graph = {}
    for module, text in texts.items():
        foreign = set(NAME.findall(code[module])) - {name for _, name in defined[module]}
        graph[module] = {owners[name]: f"uses {name} of" for name in sorted(foreign & set(owners))}
        for header in INCLUDE.findall(text):
            beside = str(Path(module).parent / header)
            other = beside if beside in texts else header
            if other in texts and other != module:
                graph[module][other] = "includes"
    return graph


def folder_of(module):
    return module.split("/")[0]


def upward_uses(graph, depths):
    for folder in sorted({folder_of(module) for module in graph} - set(depths)):
        yield f"the folder {folder} is missing from {LAYERS}"
    for module, others in graph.items():
        for other, reason in others.items():
            user, used = folder_of(module), folder_of(other)
            if user != used and {user, used} <= set(depths) and depths[used] <= depths[user]:
                yield f"{module} {reason} {other}, but {used} is not below {user} in {LAYERS}"


def uses_of_an_output(graph):
    """Only the table of kinds may name what is in the folder of one kind of output."""
    for module, others in graph.items():
        for other, reason in others.items():
            kind = re.match(r"output/(?!http_client/|archive/)\w+/", other)
            if kind and not module.startswith(kind[0]) and module != "output/output":
                yield f"{module} {reason} {other}, but must go through output/output.h"


def cycles(graph):
    """Reports a cycle, leaves out one of its modules, and looks again."""
    remaining = dict(graph)
    while True:
        try:
            graphlib.TopologicalSorter(remaining).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        yield "a cycle: " + cycle[0] + ", which".join(
            f" {graph[module][other]} {other}" for module, other in zip(cycle, cycle[1:]))
        del remaining[cycle[0]]


def repeated_types():
    """Two headers that define the same struct or enum could never be included together."""
    places = defaultdict(list)
    for path in sorted(Path("include").rglob("*.h")):
        for tag in TYPE.findall(path.read_text()):
            places[tag].append(path.as_posix())
    for tag, paths in places.items():
        if len(paths) > 1:
            yield f"{tag} is defined in {' and '.join(paths)}"


def main():
    depths, graph = read_layers(), read_dependencies()
    problems = [*upward_uses(graph, depths), *uses_of_an_output(graph), *cycles(graph),
                *repeated_types()]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
