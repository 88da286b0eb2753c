"""Runs the manual's Python and C examples and follows its links. Rust's run as doctests.

A `text` block straight after an example is what the example prints.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page, language):
    block = rf"^```{language}\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?"
    return re.findall(block, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@each_page
def test_python_examples_run_as_one_program(page, tmp_path):
    blocks = examples(page, "python")
    (tmp_path / "example.py").write_text("\n".join(code for code, _ in blocks), encoding="utf-8")
    printed = run([sys.executable, "example.py"], tmp_path)
    for _, expected in blocks:
        assert expected in printed


@each_page
def test_each_c_example_is_a_program(page, tmp_path):
    for code, expected in examples(page, "c"):
        (tmp_path / "example.c").write_text(code, encoding="utf-8")
        flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/ffi-c/include"]
        library = ROOT / "target/c/libschedlet.a"
        run([os.environ.get("CC", "cc"), *flags, "example.c", library, "-o", "example"], tmp_path)
        assert expected in run([tmp_path / "example"], tmp_path)


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
