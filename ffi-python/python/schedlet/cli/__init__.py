"""The `schedlet` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> Report`, whose
docstring is its help. It imports pandas and the like inside `run`, so that `--help` is quick.
"""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from schedlet import SchedletError, __version__
from schedlet.cli import compare, demo, fill, replay

COMMANDS = {"replay": replay, "compare": compare, "fill": fill, "demo": demo}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        report = COMMANDS[arguments.command].run(arguments)
        print(_json(report.figures) if arguments.json else report.text, flush=True)
        for note in report.notes:
            print(f"schedlet: {note}", file=sys.stderr)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except SchedletError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        return _fail(f"unexpected {type(error).__name__}: {error}")
    return 0


def _parser() -> ArgumentParser:
    parser = _Parser(prog="schedlet", description="Tries scheduling policies on your own files.")
    parser.add_argument("--version", action="version", version=f"schedlet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = str(module.__doc__).partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the figures as JSON")
    return parser


def _json(figures: object) -> str:
    """JSON has no NaN, so an unknown figure is null."""
    return json.dumps(json.loads(json.dumps(figures), parse_constant=lambda _: None), indent=2)


def _fail(message: str, status: int = 1) -> int:
    print("schedlet:", *message.splitlines(), file=sys.stderr)
    return status
