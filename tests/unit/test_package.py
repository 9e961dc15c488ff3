import ast
import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import pytest

import covadjust as ca
from covadjust.errors import BalanceWarning
from covadjust.parity.cases import all_cases

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


def test_import_loads_nothing_heavy():
    python("import sys, covadjust; assert not {'numpy', 'pandas', 'numba'} & set(sys.modules)")


def test_it_compiles_and_says_so_when_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()  # in which not even root can make a folder
    code = "import covadjust as ca; print(ca.RRandom(1).sample(10, 1))"
    result = python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file")})
    assert (result.stdout.strip(), "compiling kernels" in result.stderr) == ("[9]", True)


@pytest.mark.parametrize("name", [name for names in ca._MODULES.values() for name in names])
def test_each_public_name_has_an_example_that_runs(name):
    assert name in ca.__all__
    (example, *_) = doctest.DocTestFinder(recurse=False).find(getattr(ca, name), globs={})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_in_the_docs_run(page, cli, capsys, monkeypatch, tmp_path):
    """Blocks that need R are marked `# needs R`, and run in tests/live. An `output` block quotes the one before it."""
    for name in ("fixtures/data", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    if "it warns that" in page.read_text("utf-8"):
        warnings.simplefilter("ignore", BalanceWarning)
    scope, printed = {}, ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "output":
            assert set(block.splitlines()) - {"..."} <= set(map(str.rstrip, printed.splitlines()))
        if language == "toml" and (name := re.match(r"# (\S+\.toml)\n", block)):
            Path(name[1]).write_text(block, "utf-8")
        if language == "python" and "# needs R" not in block:
            exec(block, scope)  # noqa: S102
            printed = capsys.readouterr().out
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else []:
            if re.match(r"covadjust (fit |effect |compare |doctor|validate \w)", line) and "# needs R" not in line:
                command, _, file = line.partition(" > ")
                status, printed, errors = cli(*shlex.split(command, comments=True)[1:])
                assert status == 0, (line, errors)
                if file:
                    Path(file).write_text(printed, "utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(re.findall(r"docs/\w+\.md", PAGES[0].read_text("utf-8")))


def test_the_api_reference_is_that_of_the_docstrings():
    built = python(f"import runpy; print(ascii(runpy.run_path({str(ROOT / 'docs/build.py')!r})['page']()))").stdout
    assert ast.literal_eval(built) == (ROOT / "docs/api.md").read_text("utf-8"), "Run `make docs`."


def test_a_command_loads_only_the_libraries_that_it_needs():
    arguments = ["fit", str(ROOT / "fixtures/data/mixed.csv"), "event ~ x + g", "--family", "binomial"]
    code = (
        "import sys; from covadjust.cli.main import app\n"
        "assert not {'numpy', 'pandas'} & set(sys.modules)\n"
        f"app({arguments!r}, standalone_mode=False)\n"
        "assert not {'matplotlib', 'jinja2', 'pyreadstat', 'python_calamine'} & set(sys.modules)\n"
        "assert not {'scipy.special', 'covadjust.imputation'} & set(sys.modules)"
    )
    assert "gplacebo" in python(code).stdout


def test_the_parity_page_lists_every_named_difference():
    page = (ROOT / "docs/parity.md").read_text("utf-8")
    faults = [case for case in all_cases() if case.difference]
    rows = {f"| `{case.name.partition('/')[2]}` | {case.kind_of_fault()} | {case.difference} |" for case in faults}
    assert rows == set(re.findall(r"^\| `[\w-]+` \| .* \|$", page.partition("## Named differences")[2], re.MULTILINE))


def test_the_readme_counts_each_kind_of_fault():
    kinds = Counter(case.kind_of_fault() for case in all_cases() if case.difference)
    words = "{is wrong} ways in which R gives a wrong result, {fails} in which it stops, and {is imprecise}"
    assert words.format_map(kinds) in " ".join(PAGES[0].read_text("utf-8").split())
