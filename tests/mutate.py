"""Plant faults in some modules with mutmut, and print those that no test notices.

    python -m tests.mutate                          # each of MODULES, against its own tests
    python -m tests.mutate nbspam/store/user_corrections.py --tests tests/model --sample 40

It works on a copy under build/. Only tests that call the code in their own process count.
"""

import argparse
import ast
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from mutmut.mutation.diff_apply import get_diff_for_mutant
from mutmut.mutation.file_mutation import mutate_file_contents

ROOT = Path(__file__).resolve().parent.parent
_SORTING_TESTS = [
    f"tests/sorting/test_{name}.py" for name in ("plan", "table", "suspects", "others_doing")
]
MODULES = {
    "nbspam/sorting/plan/feedback.py": _SORTING_TESTS,
    "nbspam/sorting/plan/placing.py": _SORTING_TESTS,
    "nbspam/sorting/observe/tracing.py": _SORTING_TESTS,
    "nbspam/learning/feedback.py": [
        "tests/learning/test_teaching.py",
        "tests/learning/test_strengths.py",
        "tests/learning/test_correcting.py",
    ],
    "nbspam/learning/syncing.py": [
        "tests/learning/test_teaching.py",
        "tests/learning/test_strengths.py",
    ],
    "nbspam/store/journal_files.py": [
        "tests/store/test_journal_files.py",
        "tests/learning/test_teaching.py",
    ],
    "nbspam/store/user_corrections.py": ["tests/store/test_user_corrections.py"],
    "nbspam/model/corrections.py": ["tests/model/test_corrections.py"],
}
# The wording of a message and the letter case of SQL are not worth a test.
SETTINGS = """[mutmut]
source_paths = nbspam
only_mutate = {module}
also_copy =
    data/sample
    benchmarks
    docs
pytest_add_cli_args_test_selection =
    {tests}
disable_mutation_types =
    string.wrap
    string.lower
    string.upper
use_git_change_detection = false
"""
NOTICED = ("killed", "timeout", "segfault")


def without_decorators(source):
    """The same code with `f = decorator(f)`, since mutmut passes over decorated functions."""
    tree = ast.parse(source)
    for owner in [tree, *(node for node in tree.body if isinstance(node, ast.ClassDef))]:
        functions = [node for node in owner.body if isinstance(node, ast.FunctionDef)]
        names = [function.name for function in functions]
        for function in functions:
            if names.count(function.name) > 1:  # a property with a setter
                continue
            for decorator in list(function.decorator_list):
                if ast.unparse(decorator) in ("contextmanager", "property", "cached_property"):
                    function.decorator_list.remove(decorator)
                    call = f"{function.name} = {decorator.id}({function.name})"
                    owner.body.insert(owner.body.index(function) + 1, ast.parse(call).body[0])
    return ast.unparse(tree)


def enter_copy(module, tests):
    folder = ROOT / "build" / "mutate" / module.replace("/", ".")
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("nbspam", "tests", "benchmarks", "docs", "data/sample"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "pyproject.toml", folder)
    os.chdir(folder)
    Path("setup.cfg").write_text(SETTINGS.format(module=module, tests="\n    ".join(tests)))
    Path(module).write_text(without_decorators(Path(module).read_text()))


def mutmut(*arguments):
    done = subprocess.run([sys.executable, "-m", "mutmut", *arguments], capture_output=True)
    if done.returncode:
        sys.exit((done.stdout + done.stderr).decode()[-5000:])
    return done.stdout.decode()


def mutate(module, tests, options):
    enter_copy(module, tests)
    package = module.removesuffix(".py").replace("/", ".")
    names = mutate_file_contents(module, Path(module).read_text()).mutant_names
    names = [f"{package}.{name}" for name in names if options.function in name]
    chosen = random.Random(options.seed).sample(names, min(options.sample, len(names)))
    mutmut("run", "--max-children", str(options.jobs), *chosen)
    results = dict(row.strip().split(": ") for row in mutmut("results", "--all=1").splitlines())
    for name in sorted(chosen, key=names.index):
        if results[name] not in NOTICED:
            diff = get_diff_for_mutant(name, path=module).splitlines()[2:]
            changed = [line for line in diff if line.startswith(("-", "+"))]
            print(f"{name.removeprefix(package + '.')}: {results[name]}", *changed, sep="\n")
    counts = Counter(results[name] for name in chosen)
    summary = ", ".join(f"{count} {result}" for result, count in counts.most_common())
    print(f"{module}: {len(chosen)} of {len(names)} mutants tried: {summary}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", default=list(MODULES))
    parser.add_argument("--tests", nargs="+", help="run these, in place of the module's own")
    parser.add_argument("--function", default="", help="only functions with this in their name")
    parser.add_argument("--sample", type=int, default=sys.maxsize, help="mutants of each module")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-j", "--jobs", type=int, default=1)
    options = parser.parse_args()
    for module in options.modules:
        if not (tests := options.tests or MODULES.get(module)):
            parser.error(f"name the tests of {module} with --tests")
        mutate(module, tests, options)


if __name__ == "__main__":
    main()
