"""What `tandem report` prints."""

import gzip
import json
import unicodedata
import unittest

from traces import SOONER, ReportTest, hostile, pipeline, task, trace


class Printing(ReportTest):
    def refusal(self, contents: bytes) -> str:
        self.file.write_bytes(contents)
        done = self.tandem("report", self.file, "--html", self.folder / "page.html")
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn(str(self.file), done.stderr)
        self.assertFalse((self.folder / "page.html").exists())
        return done.stderr

    def test_it_gives_the_table_the_critical_path_and_advice(self) -> None:
        words = " ".join(self.report(pipeline()).split())
        self.assertIn("4 tasks in 1.00 ms: 3 on cpu, 1 on gpu. Device 0 is Test card.", words)
        self.assertIn(f"filter gpu 1 500 µs 500 µs 80.0 µs 50.0 µs 400 µs {SOONER}", words)
        self.assertIn("3 tasks in 1.00 ms, which is 100% of the run.", words)
        self.assertIn("cpu 1 200 µs - 20% read gpu 1 500 µs 50.0 µs 55% filter cpu 1 250 µs - 25% draw", words)
        self.assertRegex(words, r"\d+ µs \d+% buffer taps crossed the bus 4,000 times: allocate it cached")

    def test_it_reads_what_a_program_wrote_and_never_calls_sim_a_gpu(self) -> None:
        self.assertEqual(self.tandem("check", "sim", TANDEM_TRACE=str(self.file)).returncode, 0)
        events = json.loads(self.file.read_text())["traceEvents"]
        on_sim = sum(event["args"]["device"] == "sim" for event in events if event["ph"] == "X")
        printed = self.report(self.file.read_bytes())
        self.assertIn(f" {on_sim:,} on sim.", printed)
        self.assertNotRegex(printed, r"\b(gpu|the GPU)\b")

    def test_it_names_the_stage_that_sets_the_pace(self) -> None:
        stages = [{"pipeline": "player", "name": name, "at_once": wide} for name, wide in (("decode", 4), ("write", 1))]
        events = [task("decode", 1 + i, 0, 300, lane=i % 3) for i in range(4)]
        events += [task("write", 5 + i, 300, 150, lane=i) for i in range(4)]
        words = " ".join(self.report(trace(events, stages=stages)).split())
        self.assertIn("player 4 300 µs 3 100 µs decode 4 150 µs 1 150 µs write is the bottleneck", words)

    def test_it_reads_format_1(self) -> None:
        old = b"""{"tandem":{"format":1,"dropped_events":7},"traceEvents":[
{"name":"fir","ph":"X","pid":1,"tid":4711,"ts":12.500,"dur":3.250,
 "args":{"device":"cpu","reason":"it views memory that the device cannot reach"}},
{"name":"task","ph":"X","pid":2,"tid":0,"ts":20.000,"dur":2.500,"args":{"device":"sim","reason":"an old reason"}}
]}"""
        words = " ".join(self.report(old, "--html", self.folder / "page.html").split())
        self.assertIn("2 tasks in 10.0 µs: 1 on cpu, 1 on sim.", words)
        self.assertIn("dropped 7 events", words)
        self.assertIn("task sim 1 2.50 µs 2.50 µs - - - an old reason", words)
        self.assertIn("fir ran on the cores once because the device cannot reach its memory", words)

    def test_a_trace_that_was_saved_again_reads_the_same(self) -> None:
        clean = self.report(pipeline())
        pretty = json.dumps(pipeline(), indent=2, sort_keys=True)
        self.assertEqual(self.report(b"\xef\xbb\xbf" + pretty.replace("\n", "\r\n").encode()), clean)
        backwards = {"traceEvents": pipeline()["traceEvents"][::-1], "tandem": pipeline()["tandem"]}
        self.assertEqual(self.report(backwards), clean)

    def test_names_cannot_steer_the_terminal(self) -> None:
        printed = self.report(hostile())
        self.assertEqual({c for c in printed if unicodedata.category(c) in ("Cc", "Cf")}, {"\n"})
        for shown in (r"\x1b[2J", r"line\nbreak\rand\x00more", "{} %s ${name} &amp; größe 音"):
            self.assertIn(shown, printed)

    def test_a_trace_cut_anywhere_is_called_truncated(self) -> None:
        whole = json.dumps(pipeline()).encode()
        for length in [*range(1, len(whole), 37), len(whole) - 1]:
            self.assertIn("is truncated", self.refusal(whole[:length]), length)

    def test_other_files_get_a_message_that_names_the_cause(self) -> None:
        whole = json.dumps(pipeline())
        cases = [
            (b"", "is empty"),
            (b"time,name\n1,fir\n", "is not JSON"),
            (gzip.compress(whole.encode()), "is not JSON"),
            (whole.encode("utf-16"), "UTF-8"),
            (whole.encode().replace(b"draw", b"caf\xe9"), "UTF-8"),
            (b"42", "is not a Tandem trace"),
            (b"[" * 100_000, "is not a Tandem trace"),
            (b'{"traceEvents":[{"ph":"X","name":"paint","pid":4711,"ts":1,"dur":1}]}', "is not a Tandem trace"),
            (b'{"traceEvents":[{"ph":"X"}],"tandem":{"format":3}}', "has format 3"),
            (json.dumps(trace([task("fir", 1, 0, -1)])).encode(), '"dur" is missing or out of range'),
            ((whole + whole).encode(), "is damaged"),
        ]
        for contents, cause in cases:
            self.assertIn(cause, self.refusal(contents))

    def test_a_path_that_cannot_be_used_is_named(self) -> None:
        self.assertIn("No such file", self.tandem("report", self.file).stderr)
        self.assertIn("Is a directory", self.tandem("report", self.folder).stderr)
        clean = self.report(pipeline())
        for page, cause in [(self.folder / "missing/page.html", "cannot write"), (self.file, "would overwrite")]:
            done = self.tandem("report", self.file, "--html", page)
            self.assertEqual(done.returncode, 1)
            self.assertIn(cause, done.stderr)
        self.assertEqual(self.tandem("report", self.file).stdout, clean)

    def test_a_trace_of_no_tasks_says_so(self) -> None:
        self.assertIn("No task ran.", self.report(trace([]), "--html", self.folder / "page.html"))


if __name__ == "__main__":
    unittest.main()
