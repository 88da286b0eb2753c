"""The site, and the what-ifs: each option stands for a keyword of `Scenario`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from schedlet.cli.common import pairs
from schedlet.errors import InputError

if TYPE_CHECKING:
    from schedlet.replays import Replay

Keywords = dict[str, Any]


class Question(NamedTuple):
    name: str
    keywords: Keywords


def _whole(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _add_nodes(text: str) -> Keywords:
    if "=" in text and not Path(text).exists():
        return {"add_nodes": {name: _whole(it) for name, it in pairs(text).items()}}
    if text.isdecimal() or text.endswith("%"):
        return {"add_nodes": _whole(text)}
    if not Path(text).exists():
        raise ArgumentTypeError(f"expected 8, 25%, NAME=8 or a file of nodes, not {text!r}")
    return {"add_nodes": Path(text)}


def _user_cap(text: str) -> Keywords:
    return {"user_cap": {name: _whole(it) for name, it in pairs(text).items()}}


def _preemptible_qos(text: str) -> Keywords:
    terms = pairs(text)
    checkpoint = {"checkpoint": terms.pop("checkpoint")} if "checkpoint" in terms else {}
    if not terms:
        raise ArgumentTypeError("say which jobs it is for, as in account=NAME,checkpoint=1h")
    chosen = {key: it if key == "longer_than" else it.split("+") for key, it in terms.items()}
    return {"preemptible_qos": chosen, **checkpoint}


def _priority_weights(text: str) -> Keywords:
    return {"priority_weights": {name: _whole(it) for name, it in pairs(text).items()}}


def _maintenance(text: str) -> Keywords:
    start, comma, length = (part.strip() for part in text.partition(","))
    if not comma:
        raise ArgumentTypeError(
            f"expected a start and a length, as in 2024-03-05T08:00,8h: {text!r}"
        )
    return {"maintenance": (_whole(start), length)}


_OPTIONS: dict[str, tuple[Callable[[str], Keywords], str, str]] = {
    "add-nodes": (
        _add_nodes,
        "N|P%|NAME=N|FILE",
        "add so many like the commonest node, or like a node or a partition's, or those listed",
    ),
    "cap-users": (_user_cap, "RESOURCE=N,...", "cap each user, as in gpu=8 or jobs=20"),
    "share": (lambda text: {"shares": pairs(text)}, "ACCOUNT=P%,...", "give it that share"),
    "preemptible-qos": (
        _preemptible_qos,
        "KEY=VALUE,...",
        "move jobs to a preemptible QOS without limits; choose them by account, user, qos, "
        "partition or longer_than, as in account=physics+biology,checkpoint=1h",
    ),
    "priority-weight": (_priority_weights, "NAME=N,...", "change a weight, such as age=5000"),
    "maintenance": (_maintenance, "START,LENGTH", "stop all nodes, as in 2024-03-05T08:00,8h"),
}


def add_arguments(parser: ArgumentParser, about: str) -> None:
    site = parser.add_argument_group("the site")
    site.add_argument(
        "--site",
        metavar="FOLDER|fitted|plain",
        help="Slurm's exports, rules fitted to the logged waits or saved by --save-site, or the "
        "hardware alone (default: fitted for accounting exports, and otherwise plain)",
    )
    site.add_argument("--save-site", type=Path, metavar="F.toml", help="write the fit, to edit")
    group = parser.add_argument_group("what if", about)
    for option, (parse, metavar, words) in _OPTIONS.items():

        def question(text: str, option: str = option, parse: Any = parse) -> Question:
            return Question(f"{option.replace('-', ' ')} {text}", parse(text))

        group.add_argument(
            f"--{option}",
            type=question,
            action="append",
            dest="questions",
            default=[],
            metavar=metavar,
            help=words,
        )


def together(questions: list[Question]) -> Keywords:
    keywords: Keywords = {}
    for name, own in questions:
        if keywords.keys() & own.keys():
            raise InputError(f"a replay takes each what-if once; try {name} with schedlet compare")
        keywords |= own
    return keywords


def inputs(arguments: Namespace) -> Iterator[Path]:
    """The files that these options read."""
    given = [value for it in arguments.questions for value in it.keywords.values()]
    yield from (it for it in given if isinstance(it, Path))
    if arguments.site:
        site = Path(arguments.site)
        yield from site.iterdir() if site.is_dir() else [site]


def save_site(arguments: Namespace, replay: "Replay") -> None:
    from schedlet.sites import FittedSite

    if arguments.save_site and isinstance(replay.site, FittedSite):
        replay.site.save(arguments.save_site)
