#!/usr/bin/env python3
"""Turns the output of tandem-bench --json into a Markdown table, and optionally a chart of Tandem's ratios."""

import argparse
import json
import math
from collections import defaultdict
from dataclasses import dataclass, field, fields, replace
from html import escape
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
    note: str = ""
    status: str = ""
    reason: str = ""
    details: dict[str, float] = field(default_factory=dict)

    @property
    def entrant(self) -> str:
        return f"{self.system} ({self.method})" if self.method else self.system

    @property
    def conditions(self) -> list[str]:
        threads = f"{self.threads} thread{'' if self.threads == 1 else 's'}" if self.threads else ""
        return [part for part in (self.variant, threads) if part]


def read_records(paths: list[Path]) -> list[Record]:
    known = {each.name for each in fields(Record)}
    return [
        Record(**{key: value for key, value in record.items() if key in known})
        for path in paths
        for record in json.loads(path.read_text(encoding="utf-8"))
    ]


def three_digits(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else f"{value:,.0f}"


def figure(record: Record) -> str:
    spread = f"{record.spread:.0%}" if record.samples > 1 else "one run"
    return f"{three_digits(record.value or 0)} ({spread})"


def table_line(ours: Record, peers: list[Record]) -> str:
    row = ", ".join([f"`{ours.name}`", *ours.conditions, *filter(None, [ours.method])])
    ratio = "" if ours.ratio is None else f"**{three_digits(ours.ratio)}x**"
    against = [f"{peer.entrant} {figure(peer)}" for peer in peers if peer.entrant == ours.against]
    others = [f"{peer.entrant} {figure(peer)}" for peer in peers if peer.entrant != ours.against]
    return f"| {row} | {ours.unit} | {figure(ours)} | {', '.join(against)} | {ratio} | {', '.join(others)} |"


def nanoseconds(size: str) -> float:
    number, unit = size.split()
    return float(number) * {"ns": 1, "us": 1e3, "ms": 1e6}[unit]


def placement_cell(ours: Record) -> str:
    parts = [f"**{ours.ratio:.2f}x** {ours.against.removeprefix('all-')}", f"{ours.details['gpu_share']:.0%}"]
    parts.append(f"{ours.details['warm_up_ms']:+.0f} ms")
    if "share_of_sum" in ours.details:
        parts.append(f"{ours.details['share_of_sum']:.0%} of both")
    return ", ".join(parts)


def placement_table(points: list[Record]) -> list[str]:
    """A line for each kind of task, and a column for each size."""
    if not points:
        return []
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for point in points:
        kind, size = point.variant.rsplit(", ", 1)
        cells[kind][size] = placement_cell(point)
    sizes = sorted({size for line in cells.values() for size in line}, key=nanoseconds)
    return [
        f"| `placement` | {' | '.join(sizes)} |",
        "|---" * (len(sizes) + 1) + "|",
        *(f"| {kind} | {' | '.join(line.get(size, '') for size in sizes)} |" for kind, line in cells.items()),
        "",
        "Each cell has the ratio to the better side, that side, the share of tasks that ran on the GPU, and what the",
        "warm-up cost. Where the sides are within 2x, it ends with the share of their two rates' sum that was reached.",
        "",
    ]


def extremes_of_placement(records: list[Record]) -> list[Record]:
    """Keeps only the worst, the median and the best of the many points."""
    points = sorted((each for each in records if each.name == "placement" and each.ratio), key=lambda p: p.ratio or 0)
    ranks = {"worst": 0, "median": len(points) // 2, "best": -1} if points else {}
    kept = [replace(points[at], variant=f"{rank} of {len(points)} points") for rank, at in ranks.items()]
    return [each for each in records if each.name != "placement"] + kept


def remarks(records: list[Record]) -> list[str]:
    rows_by_remark: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        text = f"{record.status}: {record.reason}" if record.value is None else record.note
        if text:
            rows_by_remark[f"{record.entrant} {text}"][f"`{record.name}`"] = None
    return [f"- {remark} ({', '.join(rows)})" for remark, rows in rows_by_remark.items()]


def markdown(records: list[Record]) -> str:
    measured = [record for record in records if record.value is not None]
    peers: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in measured:
        if record.system != "tandem":
            peers[(record.name, *record.conditions)].append(record)
    ours = [record for record in measured if record.system == "tandem"]
    lines = [
        "| Row | Unit | Tandem | Against | Ratio | Others |",
        "|---|---|--:|---|--:|---|",
        *(table_line(each, peers[(each.name, *each.conditions)]) for each in ours if each.name != "placement"),
        "",
        "Medians, with the interquartile range as a share of the median. A ratio above 1 favours Tandem.",
        "",
        *placement_table([each for each in ours if each.name == "placement"]),
        *remarks(records),
    ]
    return "\n".join(lines).rstrip()


class Chart:
    """Bars on a logarithmic axis that grow from 1x, so that a loss is as long as the same win."""

    LEFT, RIGHT, WIDTH = 330, 720, 980
    TOP, PITCH = 56, 22
    WIN, LOSS = "#2a7ab0", "#d0602c"

    def __init__(self, records: list[Record]) -> None:
        self.bars = [(record, record.ratio) for record in extremes_of_placement(records) if record.ratio]
        ratios = [1.0, *(ratio for _, ratio in self.bars)]
        self.lowest = math.floor(math.log10(min(ratios)))
        self.highest = max(math.ceil(math.log10(max(ratios))), self.lowest + 1)
        self.bottom = self.TOP + self.PITCH * len(self.bars)

    def x_of(self, ratio: float) -> float:
        share = (math.log10(ratio) - self.lowest) / (self.highest - self.lowest)
        return round(self.LEFT + share * (self.RIGHT - self.LEFT), 1)

    @staticmethod
    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def grid_line(self, exponent: int) -> str:
        x = self.x_of(10**exponent)
        colour = "#333" if exponent == 0 else "#ddd"
        line = f'<path d="M{x} {self.TOP - 4}V{self.bottom}" stroke="{colour}"/>'
        return line + self.text(x, self.TOP - 10, "middle", f"{10**exponent:g}x")

    def bar(self, index: int, record: Record, ratio: float) -> str:
        y = self.TOP + self.PITCH * index
        start, end = sorted((self.x_of(1), self.x_of(ratio)))
        colour = self.WIN if ratio >= 1 else self.LOSS
        label = ", ".join([record.name, *record.conditions, *filter(None, [record.method])])
        return (
            self.text(self.LEFT - 10, y + 15, "end", label)
            + f'<rect x="{start}" y="{y + 3}" width="{max(end - start, 1):.1f}" height="16" fill="{colour}"/>'
            + self.text(self.RIGHT + 10, y + 15, "start", f"{three_digits(ratio)}x {record.against}")
        )

    def svg(self) -> str:
        size = f'width="{self.WIDTH}" height="{self.bottom + 12}"'
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
            f'<rect {size} fill="white"/>',
            self.text(self.x_of(1), 22, "middle", "Tandem against its peer; further right is better"),
            *(self.grid_line(exponent) for exponent in range(self.lowest, self.highest + 1)),
            *(self.bar(index, record, ratio) for index, (record, ratio) in enumerate(self.bars)),
            "</svg>\n",
        ]
        return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="from tandem-bench --json or compile_time.py")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="where to write the chart")
    options = parser.parse_args()

    records = read_records(options.results)
    print(markdown(records))
    if options.chart:
        options.chart.write_text(Chart(records).svg(), encoding="utf-8")


if __name__ == "__main__":
    main()
