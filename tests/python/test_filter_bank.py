import runpy
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

PROGRAM = str(Path(__file__).parents[2] / "examples/filter_bank/filter_bank.py")


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [PROGRAM, *map(str, arguments)])
    runpy.run_path(PROGRAM, run_name="__main__")


def write_wav(path, frames, width=2, rate=8000):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, rate, 0, "NONE", ""))
        file.writeframes(frames)


def levels_in(output):
    return {int(words[0]): float(words[2]) for words in map(str.split, output.splitlines()) if words[1:2] == ["Hz"]}


def test_the_bands_are_those_of_a_serial_convolution(rt):
    bank = runpy.run_path(PROGRAM)
    frames = np.random.default_rng(3).integers(-32768, 32768, (2 * bank["BLOCK"] + 77, 2), np.int16)
    bands, powers = bank["split"](rt, frames, 8000)
    mono = frames.sum(axis=1) / 65536
    expected = np.array(
        [np.convolve(mono, bank["band_pass"](centre, 8000), "same") for centre in bank["centres"](8000)]
    )
    np.testing.assert_allclose(bands, expected, atol=1e-5)
    np.testing.assert_allclose(powers, (expected**2).mean(axis=1), rtol=1e-4)


def test_two_tones_show_in_their_bands(monkeypatch, capsys):
    monkeypatch.setenv("TANDEM_DEVICES", "none")
    run(monkeypatch, "--report")
    output = capsys.readouterr().out
    levels = levels_in(output)
    assert (levels.pop(500), levels.pop(4000)) == pytest.approx((-6, -20), abs=0.1)
    assert len(levels) == 6 and max(levels.values()) < -35
    assert "Critical path" in output


def test_it_reads_a_file(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TANDEM_DEVICES", "none")
    tone = (32767 * np.sin(2 * np.pi * 1000 / 8000 * np.arange(8000))).astype(np.int16)
    write_wav(tmp_path / "tone.wav", np.repeat(tone, 2))
    run(monkeypatch, tmp_path / "tone.wav")
    assert levels_in(capsys.readouterr().out)[1000] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(b""), "breaks off"),
        (lambda path: path.write_text("not a recording"), "RIFF"),
        (lambda path: write_wav(path, b""), "no samples"),
        (lambda path: write_wav(path, bytes(6), width=3), "24 bits"),
        (lambda path: write_wav(path, bytes(4), rate=10), "10 Hz"),
    ],
)
def test_a_bad_file_is_explained(monkeypatch, tmp_path, make, message):
    make(tmp_path / "bad.wav")
    with pytest.raises(SystemExit, match=message):
        run(monkeypatch, tmp_path / "bad.wav")
