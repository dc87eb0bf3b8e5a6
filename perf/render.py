#!/usr/bin/env python3
"""Turns the output of tandem-bench --json into the tables of docs/performance.md, one for each question."""

import argparse
import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field, fields
from pathlib import Path


@dataclass(frozen=True)
class Record:
    name: str
    system: str
    value: float | None
    unit: str
    threads: int | None = None
    variant: str = ""
    method: str = ""
    spread: float = 0
    samples: int = 0
    ratio: float | None = None
    against: str = ""
    self_ratio: float | None = None
    baseline: str = ""
    note: str = ""
    status: str = ""
    reason: str = ""
    details: dict[str, float] = field(default_factory=dict)

    @property
    def entrant(self) -> str:
        return f"{self.system} ({self.method})" if self.method else self.system


@dataclass(frozen=True)
class Row:
    """How the page shows a row of tandem-bench."""

    name: str
    title: str  # a record's variant goes in place of {}, or else at the end
    peers: dict[str, str] = field(default_factory=dict)  # names that suit this row better than those in SYSTEMS
    variants: str = ".*"  # a pattern for those to show, where the row is a sweep
    lists_others: bool = True  # the peers that are not the one to beat


POWERS_OF_TEN = "10+"
LAUNCH = {"cuda-streams": "launch and synchronise"}
LAUNCHES = {"cuda-streams": "launches in a stream"}
KERNELS = {"cuda-streams": "hand-written CUDA"}

# Each key is a heading of the page.
QUESTIONS = {
    "What does one GPU task cost?": [
        Row("round_trip", "Submit a task and wait for it", LAUNCH),
        Row("round_trip_idle", "The same after a pause of {}", LAUNCH),
        Row("gpu_rate", "Independent tasks from one thread", LAUNCHES),
        Row("gpu_rate_views", "The same with two views each", LAUNCHES),
        Row("gpu_submitters", "Independent tasks from {}"),
        Row("gpu_chain", "A chain of dependent tasks", LAUNCHES),
        Row("gpu_chain_replay", "A chain of dependent tasks, as a graph"),
        Row("ping_pong", "A chain that alternates between CPU and GPU"),
    ],
    "How do GPU loops compare with kernels?": [
        Row("gpu_loops", "A chain of loops over {} elements", LAUNCHES, POWERS_OF_TEN, lists_others=False),
        Row("gpu_reduce", "A sum of {} doubles, to the host", variants=POWERS_OF_TEN),
        Row("gpu_metg", "Shortest efficient stencil task", lists_others=False),
        Row("gpu_sort", "Sort 10 million keys"),
        Row("gpu_scan", "Scan 10 million keys"),
    ],
    "How fast are whole programs on the GPU?": [
        Row("cg", "An iteration of conjugate gradients"),
        Row("many_solves", "256 systems by conjugate gradients"),
        Row("layers", "60 dependent matrix-vector products"),
        Row("trisolve", "A sparse triangular solve"),
        Row("align", "A local alignment of 16,384 x 16,384 letters"),
        Row("spectrogram", "The spectrogram's filters", KERNELS),
        Row("cached", "100 stencil steps in cached memory", KERNELS),
        Row("raytrace", "The ray tracer", KERNELS),
        Row("circles", "The circles renderer, with a quadtree", {"cuda-streams": "one kernel over a flat grid"}),
        Row("circuit", "A logic circuit, as a graph"),
        Row("cholesky", "Tiled Cholesky with cuBLAS tasks", {"cuda-streams": "the same calls in streams"}),
    ],
    "How fast are spawned tasks?": [
        Row("gpu_fib", "Fibonacci on the GPU, a task for each call"),
        Row("gpu_queens", "N-queens on the GPU"),
        Row("tree_counts", "Count the tree {}"),
    ],
    "How fast are pipelines, actors and topics?": [
        Row("gpu_pipeline", "CPU, GPU and CPU stages", {"cuda-streams": "a launch for each block"}),
        Row("slowest_stage", "The same with 5 µs of work in the {} stage"),
        Row("pipeline", "A pipeline on the CPU"),
        Row("actor", "A message and its reply", {"floor": "one word between two cores"}),
        Row("topic", "Updates of a topic"),
    ],
    "How does it compare on the CPU?": [
        Row("fib", "Fibonacci with `join`"),
        Row("queens", "N-queens with `join`"),
        Row("skynet", "A tree with ten children a node"),
        Row("sort", "Sort 10 million keys"),
        Row("scan", "Scan 10 million keys"),
        Row("loops", "A loop: {} elements", lists_others=False),
        Row("uneven_loops", "An uneven loop", lists_others=False),
        Row("wavefront", "A wavefront of dependent tasks"),
        Row("submit", "Tiny independent tasks"),
        Row("submitters", "Tasks with a view, submitted by {}"),
        Row("cpu_metg", "Shortest efficient stencil task"),
    ],
    "What does it cost to share the machine?": [
        Row("tbb_mixed", "In one arena with oneTBB", lists_others=False),
        Row("cublas_beside_idle", "cuBLAS beside an idle runtime"),
        Row("two_process_round_trip", "Two processes on one GPU: submit and wait", LAUNCH),
        Row("two_process_rate", "Two processes on one GPU: independent tasks", LAUNCHES),
    ],
    "What are the overheads?": [
        Row("tracing", "Tracing tasks of 2 µs"),
        Row("startup", "Starting a CPU-only runtime"),
        Row("hello_compile", "Compiling `hello`"),
        Row("pending_bytes", "Memory for a pending task"),
        Row("pipeline_memory", "Memory growth of a long pipeline"),
        Row("task_count", "A task in a run of {}"),
        Row("live_ranges", "A task while others view {}"),
    ],
}
# The placement row has a table for each measure of size, which is the last word of a variant.
PLACEMENT = {
    "How well does `anywhere` choose?": ("Tasks", {"ns": 1, "us": 10**3, "ms": 10**6}),
    "Chains of small team tasks": ("Tasks", {"chains": 1}),
    "Loops that the host waits for": ("Loops", {"iterations": 1}),
}
REMARKS = "What was missing from the run?"
# It guards against costs that grow faster than the work, and has no figure that a user could apply.
NOT_SHOWN = {"growth"}

SYSTEMS = {
    "cuda-streams": "CUDA streams",
    "cuda-graphs": "CUDA graph",
    "cuda-kernel": "one CUDA kernel",
    "cuda-flag": "launch and spin on a flag",
    "cuda-cdp": "CUDA dynamic parallelism",
    "floor": "a bare persistent kernel",
    "cub": "CUB",
    "cusolver": "one cuSOLVER call",
    "onetbb": "oneTBB",
    "openmp": "OpenMP",
    "starpu": "StarPU",
    "taskflow": "Taskflow",
    "serial+1us": "a serial loop plus 1 µs",
    "one-thread": "one submitting thread",
    "stage-alone": "that stage alone",
    "two-lines": "a word each way",
    "separate": "each half alone",
    "no-runtime": "no runtime",
    "untraced": "no tracing",
}

# Whole words of a variant or a method, and what the page says for them.
PHRASES = {
    "p50": "median",
    "p99": "99th percentile",
    "on the fly": "submitted task by task",
    "replayed": "as a graph",
    "a grid a step": "a loop for each step",
    "a grid of teams a step": "a loop of teams for each step",
    "4 a thread": "4 elements a thread",
    "1 a thread": "1 element a thread",
    "a loop a level": "a loop for each level",
    "in blocks": "block by block",
    "a block, flat out": "time for a block at full rate",
    "anywhere": "`anywhere`",
    "on_cpu": "`on_cpu`",
    "on_gpu": "`on_gpu`",
    "queens 16": "of 16 queens",
    "800 rounds a stage": "busy stages",
    "saxpy": "saxpy over",
    "sum": "a sum over",
    "triangular": "cost rising with the index",
    "last 200": "all the cost in the last 200 iterations",
    "inner 200": "all the cost in 200 inner iterations",
    "alternating": "taking turns",
    "constructed": "until it is constructed",
    "first result": "until the first result",
}


def read_records(paths: list[Path]) -> list[Record]:
    known = {each.name for each in fields(Record)}
    return [
        Record(**{key: value for key, value in record.items() if key in known})
        for path in paths
        for record in json.loads(path.read_text(encoding="utf-8"))
    ]


def three_digits(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else f"{value:,.0f}"


def with_micro(text: str) -> str:
    return re.sub(r"\bus\b", "µs", text)


def in_words(text: str) -> str:
    text = re.sub(rf"\b({'|'.join(map(re.escape, PHRASES))})\b", lambda found: PHRASES[found[0]], text)
    return re.sub(r"\d{4,}", lambda found: f"{int(found[0]):,}", text)


def figure(record: Record) -> str:
    spread = f"{record.spread:.0%}" if record.samples > 1 else "one run"
    unit = with_micro(record.unit).replace("Mtasks", "million tasks")
    return f"{three_digits(record.value or 0)} {unit} ({spread})"


def speed_up(ratio: float, digits: str) -> str:
    return f"**{digits}x**" if ratio > 1 else f"{digits}x"


def ratio_cell(ours: Record) -> str:
    if ours.self_ratio is not None:
        return f"({three_digits(ours.self_ratio)}x)"
    return "" if ours.ratio is None else speed_up(ours.ratio, three_digits(ours.ratio))


def title_of(row: Row, ours: Record) -> str:
    variant = in_words(re.sub(", (both|cpu|gpu)$", "", ours.variant))  # the method names the side
    parts = [row.title.format(variant)] if "{}" in row.title else [row.title, variant]
    threads = f"on {ours.threads} thread{'' if ours.threads == 1 else 's'}" if ours.threads else ""
    return ", ".join(filter(None, [*parts, in_words(ours.method), threads]))


def peer_figure(row: Row, peer: Record) -> str:
    name = (SYSTEMS | row.peers).get(peer.system, peer.system)
    return f"{', '.join(filter(None, [name, in_words(peer.method)]))}: {figure(peer)}"


def cells_of(row: Row, ours: Record, measured: list[Record]) -> list[str]:
    conditions = (ours.name, ours.variant, ours.threads)
    peers = [p for p in measured if p.system != "tandem" and (p.name, p.variant, p.threads) == conditions]
    compared = ours.against or ours.baseline
    return [
        title_of(row, ours),
        figure(ours),
        "".join(peer_figure(row, peer) for peer in peers if peer.entrant == compared),
        ratio_cell(ours),
        "; ".join(peer_figure(row, peer) for peer in peers if peer.entrant != compared and row.lists_others),
        f"`{row.name}`",
    ]


def table(headings: list[str], lines: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    kept = [at for at in range(len(headings)) if not lines or any(line[at] for line in lines)]
    head, *body = (f"| {' | '.join(line[at] for at in kept)} |\n" for line in [headings, *lines])
    return "".join([head, "|---" * len(kept) + "|\n", *body])


def question_table(rows: list[Row], measured: list[Record]) -> str:
    lines = [
        cells_of(row, ours, measured)
        for row in rows
        for ours in measured
        if (ours.name, ours.system) == (row.name, "tandem") and re.fullmatch(row.variants, ours.variant)
    ]
    return table(["Work", "Tandem", "Compared with", "Speed-up", "Others", "Row"], lines)


def placement_table(measured: list[Record], heading: str, units: dict[str, int]) -> str:
    """A line for each kind of task, and a column for each size."""
    points = [point for point in measured if point.name == "placement" and point.variant.split()[-1] in units]
    on_gpu = {point.variant: point.details.get("bytes_copied") for point in points if point.system == "all-gpu"}
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for point in points:
        if ratio := point.self_ratio or point.ratio:
            kind, size = point.variant.rsplit(", ", 1)
            side = (point.baseline or point.against).removeprefix("all-").upper()
            cells[kind][size] = f"{speed_up(ratio, f'{ratio:.2f}')} {side}"
            if copied := on_gpu.get(point.variant):
                cells[kind][size] += f", {point.details.get('bytes_copied', 0) / copied:.1f}x the bytes"
    sizes = sorted(
        {size for line in cells.values() for size in line},
        key=lambda size: float(size.split()[0]) * units[size.split()[1]],
    )
    lines = [[in_words(kind).capitalize(), *(line.get(size, "") for size in sizes)] for kind, line in cells.items()]
    return table([heading, *(in_words(with_micro(size)).replace("1 chains", "1 chain") for size in sizes)], lines)


def remarks_table(records: list[Record]) -> str:
    rows_by_remark: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for record in records:
        text = f"{record.status}: {record.reason}" if record.value is None else record.note
        if text:
            rows_by_remark[SYSTEMS.get(record.system, record.system), text][f"`{record.name}`"] = None
    return table(["System", "Remark", "Rows"], [[*remark, ", ".join(rows)] for remark, rows in rows_by_remark.items()])


def tables_by_heading(records: list[Record]) -> dict[str, str]:
    measured = [record for record in records if record.value is not None]
    return {
        **{question: question_table(rows, measured) for question, rows in QUESTIONS.items()},
        **{heading: placement_table(measured, *columns) for heading, columns in PLACEMENT.items()},
        REMARKS: remarks_table(records),
    }


def with_tables(page: str, tables: dict[str, str]) -> str:
    """Replaces the first table under each heading."""
    for heading, text in tables.items():
        found = re.search(rf"^#+ {re.escape(heading)}\n(?:(?![#|]).*\n)*((?:\|.*\n)+)", page, re.MULTILINE)
        if not found:
            sys.exit(f'the page has no table under the heading "{heading}"')
        page = page[: found.start(1)] + text + page[found.end(1) :]
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="from tandem-bench --json or compile_time.py")
    parser.add_argument("--into", type=Path, metavar="PAGE", help="replace this page's tables, and print nothing")
    options = parser.parse_args()

    tables = tables_by_heading(read_records(options.results))
    if options.into:
        options.into.write_text(with_tables(options.into.read_text(encoding="utf-8"), tables), encoding="utf-8")
    else:
        print("\n".join(f"## {heading}\n\n{text}" for heading, text in tables.items()), end="")


if __name__ == "__main__":
    main()
