"""The tables of docs/results/serving.md. One whose result file is missing has no rows."""

from typing import Any

from recipes.tables import files
from recipes.tables.files import Table


def _recorded(name: str) -> Any:
    return files.stored("serve", name) if (files.RECIPES / f"serve/results/{name}.json").exists() else None


def race() -> Table:
    table = [["clients", "server", "requests/s", "ratio", "p50, ms", "p95, ms", "CPU ms a request", "least cosine"]]
    if result := _recorded("http-speed"):
        for clients, servers in result["clients"].items():
            for name, one in servers.items():
                speed = [f"{one['requests_per_second']:.0f}", f"{one['ratio']:.2f}"]
                times = [f"{one[time]:.1f}" for time in ("p50_ms", "p95_ms", "cpu_ms_per_request")]
                table.append([clients, name, *speed, *times, f"{one['least_cosine']:.4f}"])
    return table


def race_setting() -> Table:
    table = [["hardware", "texts", "words in a text", "the peer's packages"]]
    if result := _recorded("http-speed"):
        peer = ", ".join(f"{name} {version}" for name, version in (result["peer"] or {}).items())
        table.append([result["hardware"], f"{result['texts']:,}", f"{result['words_per_text']:.0f}", peer])
    return table


def soak() -> Table:
    table = [["soak", "result"]]
    if result := _recorded("http-soak"):
        table.append(["hardware", result["hardware"]])
        table.append(["seconds; records at the start", f"{result['seconds']}; {result['records']:,}"])
        for kind in ("adds", "queries"):
            table.append([kind, f"{result[kind]['requests']:,}"])
        table.append(["failed requests", str(result["failed_requests"])])
        table.append(["adds that the next query missed", str(result["adds_not_found"])])
        tenths = result["memory_gb"][:: len(result["memory_gb"]) // 10]
        table.append(["memory at the start and after each tenth, GB", ", ".join(f"{one:.2f}" for one in tenths)])
        table.append(["most memory in any sample, GB", f"{result['peak_memory_gb']:.2f}"])
    return table
