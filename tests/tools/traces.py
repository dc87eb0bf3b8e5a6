"""Traces whose every figure is known, and a way to run `tandem report` on them."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

SOONER = "this side was expected to finish it sooner"
HOSTILE_NAMES = [
    "</script><script>document.title='forged'</script>",
    "<!--<script>",
    "<img src=x onerror=\"document.title='forged'\">",
    "\x1b[2J\x1b]0;forged\x07",
    "\u009b31m \u202eright to left",
    "line\nbreak\rand\0more",
    "{} %s ${name} &amp; größe 音",
]


def task(name: str, number: int, begun: float, lasted: float, device: str = "cpu", **more: Any) -> dict[str, Any]:
    """One event. Times are microseconds."""
    return {
        "name": name,
        "ph": "X",
        "pid": 1 if device == "cpu" else 2,
        "tid": 1,
        "ts": begun,
        "dur": lasted,
        "args": {"device": device, "reason": SOONER, "type": name, "id": number, **more},
    }


def trace(events: list[dict[str, Any]], **header: Any) -> dict[str, Any]:
    return {"tandem": {"format": 2, "devices": ["Test card"], **header}, "traceEvents": events}


def pipeline() -> dict[str, Any]:
    """A chain of three tasks that takes a millisecond, and one task beside it."""
    taps = {"name": "taps", "bytes": 1024, "device_views": 4000, "device_read": 4000 * 1024}
    events = [
        task("read", 1, 0, 200),
        task("filter", 2, 250, 500, "gpu", waited_for_id=1, queued_us=50, predicted_cpu_us=100, predicted_gpu_us=80),
        task("aside", 3, 300, 100),
        task("draw", 4, 750, 250, waited_for_id=2),
    ]
    return trace(events, buffers=[taps])


def hostile() -> dict[str, Any]:
    events = [task(name, 1 + i, 10 * i, 10, waited_for_id=i) for i, name in enumerate(HOSTILE_NAMES)]
    events[0]["args"]["reason"] = HOSTILE_NAMES[3]
    return trace(events, devices=HOSTILE_NAMES)


class ReportTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.file = self.folder / "trace.json"

    def tandem(self, *words: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [os.environ["TANDEM_TOOL"], *words]
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | variables, check=False)

    def report(self, contents: dict[str, Any] | bytes, *options: str | Path) -> str:
        self.file.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
        done = self.tandem("report", self.file, *options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout
