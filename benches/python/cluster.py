"""Times the same calls on a cluster from Rust, C and Python. See benches/examples/cluster.rs.

Each time is the best of several runs, taken in turn. `make bench-languages` builds the other two.
"""

import subprocess
import time

import schedlet as sl

SHAPES, RUNNING_PER_NODE, RUNS = 100, 4, 5
PROGRAMS = ["target/release/examples/cluster", "target/c/time/cluster"]


def in_python(mode: str, nodes: int, count: int) -> tuple[float, int]:
    cluster, gpus = sl.Cluster(), [sl.Device("gpu", it, memory=24) for it in range(8)]
    for node in range(nodes):
        cluster.add_node(node, cpu=48 + 16 * (node % 3), memory=512, devices=gpus)
    shapes = [sl.Request(cpu=1 + it % 25, memory=8 + it, gpu=it % 4) for it in range(SHAPES)]
    preempts, lifetime, checksum = mode == "preempt", nodes * RUNNING_PER_NODE, 0
    jobs = [
        sl.Job(
            key,
            shapes[(key * 2654435761 >> 16) % SHAPES],
            priority=preempts * key // nodes,
            preemptible=preempts,
        )
        for key in range(count)
    ]
    began = time.process_time()
    for key, job in enumerate(jobs):
        if not preempts and key - lifetime in cluster:
            cluster.release(key - lifetime)
        if mode == "round":
            cluster.submit(job)
            for start in cluster.round().starts:
                checksum += 1 + int(start.node)
        elif plan := cluster.place(job):
            checksum += 1 + int(plan.node)
    return (time.process_time() - began) / count * 1e9, checksum


def in_program(program: str, *arguments: object) -> tuple[float, int]:
    nanoseconds, checksum = subprocess.check_output([program, *map(str, arguments)]).split()
    return float(nanoseconds), int(checksum)


def main() -> None:
    print("| For each job | Nodes | Rust | C | Python |\n|---|---|---|---|---|")
    for mode in ("place", "preempt", "round"):
        for nodes in (100, 4000):
            case = (mode, nodes, 40_000)
            runs = [
                [*(in_program(program, *case) for program in PROGRAMS), in_python(*case)]
                for _ in range(RUNS)
            ]
            assert len({checksum for run in runs for _, checksum in run}) == 1, runs[0]
            best = (f"{min(times)[0] / 1000:.2f} µs" for times in zip(*runs, strict=True))
            print(f"| `{mode}` | {nodes:,} | {' | '.join(best)} |")


if __name__ == "__main__":
    main()
