"""One scenario gives the same digests in every language. `make test-firmware` adds the boards."""

import os
import subprocess
from pathlib import Path

from digest import digests

ROOT = Path(__file__).parents[2]


def lines(*command):
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()


def test_rust_with_and_without_simd_c_and_python_agree(tmp_path):
    source, program = "ffi-c/examples/firmware/c/digest.c", tmp_path / "digest"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Iffi-c/include"]
    lines(os.environ.get("CC", "cc"), *flags, source, "target/c/libschedlet.a", "-o", program)
    in_python = list(digests())
    assert lines(program) == in_python
    assert lines("cargo", "run", "-q", "-p", "schedlet-firmware", "--bin=digest") == in_python * 2
