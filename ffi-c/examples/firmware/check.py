"""Runs the built firmware on each emulated board, prints what it needs, and checks the budgets.

Every board must give the desktop's replies and digests.
"""

import itertools
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILT = HERE.parents[2] / "target"
KEPT_SNAPSHOT = HERE.parents[2] / "ffi-python/tests/samples/version-1.snapshot"
NANOSECONDS_PER_INSTRUCTION = 64
MEMORY_BYTES = 64 << 20
AMOUNTS = (MEMORY_BYTES, 1 << 30, 12_500_000)
JOBS = 16


@dataclass(frozen=True)
class Board:
    name: str
    target: str
    nanoseconds_per_step: float
    leaves_out: tuple[str, ...] = ()
    """The parts of the scenario that do not fit its memory."""

    def program(self, name: str) -> Path:
        return BUILT / self.target / "firmware" / name

    def run(self, name: str, messages: list[str]) -> list[str]:
        return run([HERE / "emulate", self.target, self.program(name)], messages)


M4 = Board("Cortex-M4", "thumbv7em-none-eabihf", 40)
BOARDS = [
    M4,
    Board("Cortex-M0", "thumbv6m-none-eabi", 62.5, ("placement", "replay")),
    Board("RV32", "riscv32imac-unknown-none-elf", 1),
]

SIZES = ["Flash, bytes", "State, bytes", "Stack, bytes"]
CALLS = ["Boot", "Admit", "Admit, evicting", "Refuse", "Release", "Review", "Complete", "Tick"]
M4_BUDGETS = {
    "Flash, bytes": 16 << 10,
    "State, bytes": 2 << 10,
    "Stack, bytes": 1536,
    **dict.fromkeys(CALLS, 15_000),
    "Admit": 3000,
}


def run(command: list[str | Path], lines: list[str]) -> list[str]:
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[-1]} ended with {done.returncode}:\n{done.stdout[-500:]}{done.stderr}")
    return done.stdout.splitlines()


def hard_commands(draw: random.Random) -> Iterator[str]:
    """Fills the node, asks for too much, and then evicts from one job up to every job.

    Jobs come in the order of eviction, in its reverse or shuffled. Some are released and come back
    as other versions, so that devices are held at every place in that order.
    """
    for victims, scarce in itertools.product([*range(1, JOBS + 1)] * 2, range(len(AMOUNTS))):
        priorities = draw.choice(
            [range(JOBS), range(JOBS, 0, -1), [0] * JOBS, draw.sample(range(JOBS), JOBS)]
        )
        for key in [*range(JOBS), *draw.sample(range(JOBS), draw.choice([0, 4, JOBS]))]:
            yield f"release {key}"
            yield admission(key, priorities[key], scarce, 1)
        yield admission(JOBS, JOBS + 1, scarce, JOBS + 1)
        yield admission(JOBS, max(priorities), scarce, JOBS)
        yield admission(JOBS, JOBS + 1, scarce, victims)
        yield from (f"release {key}" for key in range(JOBS + 1))


def admission(key: int, priority: int, scarce: int, parts: int) -> str:
    """Asks for as much of the scarce amount as so many jobs of a full node hold."""
    amounts = [total // JOBS * parts if n == scarce else 1 for n, total in enumerate(AMOUNTS)]
    return f"admit {key} {priority} {' '.join(map(str, amounts))}"


def random_commands(draw: random.Random) -> Iterator[str]:
    for key in range(100, 1100):
        memory = draw.randrange(draw.choice([MEMORY_BYTES // 64] * 20 + [MEMORY_BYTES]))
        storage, bandwidth = draw.randrange(1 << 26), draw.randrange(10**6)
        yield f"admit {key} {draw.randrange(4)} {memory} {storage} {bandwidth}"
        for _ in range(draw.randrange(3)):
            yield f"release {key - draw.randrange(32)}"
        yield draw.choice([f"review {draw.randrange(600, 1001)}", "complete 1", "tick"])


def workload() -> list[str]:
    """Seeded messages, part of the way through which the tick counter wraps."""
    commands = [*hard_commands(random.Random(1)), *random_commands(random.Random(1))]
    return [f"{(100 * n - 100_000) % 2**32} {command}" for n, command in enumerate(commands)]


def call_of(message: str, reply: str) -> str:
    if reply.startswith("refused"):
        return "Refuse"
    return message.split()[1].title() + (", evicting" if "evicted" in reply else "")


def section_bytes(program: Path) -> dict[str, int]:
    rows = (line.split() for line in run(["size", "-A", program], []))
    return defaultdict(int, {row[0]: int(row[1]) for row in rows if row and row[0][0] == "."})


def measure(board: Board, program: str, messages: list[str], expected: list[str]) -> dict[str, int]:
    """The board's sizes, and the most instructions of each call."""
    size = section_bytes(board.program(program))
    figures: dict[str, int] = defaultdict(int)
    figures["Flash, bytes"] = (
        size[".vector_table"] + size[".text"] + size[".rodata"] + size[".data"]
    )
    figures["State, bytes"] = size[".data"] + size[".bss"]
    lines = board.run(program, messages)
    for message, wanted, line in zip(["0 boot", *messages], expected, lines, strict=True):
        reply, _, meter = line.partition(" # ")
        if reply != wanted:
            sys.exit(f"{board.name} answers {message!r} with {reply!r}, not {wanted!r}")
        steps, stack = map(int, meter.split())
        call, nanoseconds = call_of(message, reply), steps * board.nanoseconds_per_step
        figures[call] = max(figures[call], round(nanoseconds / NANOSECONDS_PER_INSTRUCTION))
        figures["Stack, bytes"] = max(figures["Stack, bytes"], stack)
    return dict(figures)


def on_desktop(program: str, messages: list[str]) -> list[str]:
    return run(["cargo", "run", "--quiet", "-p", "schedlet-firmware", f"--bin={program}"], messages)


def check_digests() -> None:
    everything = on_desktop("digest", [])
    for board in BOARDS:
        expected = [line for line in everything if line.split()[0] not in board.leaves_out]
        if (digests := board.run("digest", [])) != expected:
            sys.exit(f"{board.name} has the digests {digests}, not {expected}")
        print(f"{board.name} has the desktop's digests of {len(set(digests))} parts.")


def check_snapshots() -> None:
    kept = [KEPT_SNAPSHOT.read_bytes().hex()]
    expected = on_desktop("relay", kept)
    for board in BOARDS:
        if "placement" in board.leaves_out:
            continue
        if board.run("relay", kept) != expected:
            sys.exit(f"{board.name} saves other snapshots than the desktop")
        print(f"{board.name} loads Python's snapshot, and saves the desktop's bytes.")


def check_c_firmware() -> None:
    if (lines := M4.run("node", [])) != ["1 started", "2 refused", "3 started, evicted 1"]:
        sys.exit(f"the firmware in C prints {lines}")
    flash = section_bytes(M4.program("node"))
    print(f"The firmware in C runs, in {flash['.text'] + flash['.rodata']:,} bytes with newlib.\n")


def main() -> None:
    check_digests()
    check_snapshots()
    check_c_firmware()
    messages = workload()
    expected = on_desktop("agent", messages)
    columns = {board.name: measure(board, "agent", messages, expected) for board in BOARDS}
    columns[f"{M4.name}, selecting at boot"] = measure(M4, "selecting_agent", messages, expected)
    print(f"| | Budget on {M4.name} | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 2) + "|")
    for row in [*SIZES, *CALLS]:
        cells = [f"{figures[row]:,}" for figures in [M4_BUDGETS, *columns.values()]]
        print(f"| {row} | {' | '.join(cells)} |")
    measured = columns[M4.name]
    if over := [row for row, budget in M4_BUDGETS.items() if not 0 < measured[row] <= budget]:
        sys.exit(f"outside the budget on {M4.name}: {'; '.join(over)}")


if __name__ == "__main__":
    main()
