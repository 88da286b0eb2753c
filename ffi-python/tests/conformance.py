"""Answers conformance cases through the public API: conformance.py FAMILY FILE.

Each family is a module in families/ with `answer(case, folder)`, where `folder` holds FILE.
"""

import argparse
import gzip
import importlib
import json
from pathlib import Path

VECTORS = Path(__file__).parents[2] / "vectors"


def answers(family, path):
    """Yields each line of the file with our answer to it."""
    answer = importlib.import_module(f"families.{family}").answer
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for line in filter(str.strip, lines):
            case = json.loads(line)
            yield case, answer(case["input"], path.parent)


def main():
    families = sorted(path.stem for path in Path(__file__).parent.glob("families/[!_]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=families)
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    for case, answer in answers(arguments.family, arguments.file):
        print(json.dumps({"id": case["id"], "answer": answer}))


if __name__ == "__main__":
    main()
