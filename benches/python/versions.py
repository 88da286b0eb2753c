"""Times application planning from Python on benches/workloads/versions, over all its hosts."""

import json
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

from schedlet.versions import Application, Host, load_classes

ROOT = Path(__file__).parents[2]
WORKLOAD = ROOT / "benches/workloads/versions"
sys.path.insert(0, str(ROOT / "ffi-python/tests"))

from families.versions import build_host, build_version  # noqa: E402


def microseconds(ask: Callable[[Host], object], hosts: list[Host]) -> float:
    best = min(timeit.repeat(lambda: list(map(ask, hosts)), number=5, repeat=40))
    return best / 5 / len(hosts) * 1e6


def main() -> None:
    lines = (WORKLOAD / "hosts.jsonl").read_text().splitlines()
    hosts = [build_host(json.loads(line)) for line in lines]
    expected = json.loads((WORKLOAD / "expected.json").read_text())
    print("versions  classes  us: select      mix  explain")
    for size in (8, 32, 128):
        listed = json.loads((WORKLOAD / f"versions_{size}.json").read_text())
        for kind in ("plain", "regex"):
            classes = load_classes(WORKLOAD / f"spec_{size}_{kind}.xml")
            application = Application(map(build_version, listed), classes)
            winners = [it and it.version.id for it in map(application.select, hosts)]
            assert winners == expected[f"{size}_{kind}"]["winners"]
            asks = (application.select, application.mix, application.explain)
            print(f"{size:8}  {kind:9}", *(f"{microseconds(ask, hosts):8.1f}" for ask in asks))


if __name__ == "__main__":
    main()
