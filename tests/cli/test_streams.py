"""Commands in processes of their own, whose streams and disks fail."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")


def shell(folder, line, stdout=subprocess.PIPE):
    """Runs `line`, in which $DB is the command."""
    environment = os.environ | {"DB": f"{sys.executable} -B -m diffbayes", "LC_ALL": "C.UTF-8"}
    result = subprocess.run(
        line, shell=True, cwd=folder, env=environment, stdout=stdout, stderr=subprocess.PIPE
    )
    notes = [note for note in result.stderr.decode().splitlines() if not note.startswith("Compiling")]
    return result.returncode, (result.stdout or b"").decode("cp1252"), notes


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("$DB --version >&-", "standard output: Bad file descriptor"),
        ("$DB --help >/dev/full", "standard output: No space left on device"),
        ("$DB query asia >/dev/full", "standard output: No space left on device"),
        ("$DB sample asia -n 5000 >/dev/full", "standard output: No space left on device"),
        ("$DB score asia - <&-", "standard input: Bad file descriptor"),
        ("$DB convert asia /dev/full --to bif", "/dev/full: No space left on device"),
        ("ulimit -f 0; $DB convert asia a.bif.gz", "a.bif.gz: File too large"),
        ("ulimit -f 1; $DB sample asia -n 50000 -o a.parquet", "a.parquet: File too large"),
    ],
)
def test_a_failed_stream_or_file_is_named(tmp_path, line, message):
    code, _, notes = shell(tmp_path, line)
    assert (code, notes) == (1, [f"error: {message}"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", ["--version", "sample asia -n 5000"])
def test_a_reader_that_stops_early_gets_no_complaint(tmp_path, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert shell(tmp_path, f"$DB {arguments}", pipe) == (1, "", [])


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&- >&- 2>&-"])
def test_streams_that_carry_no_result_may_fail(tmp_path, redirection):
    assert shell(tmp_path, f"$DB convert asia a.bif {redirection}") == (0, "", [])
    assert (tmp_path / "a.bif").read_text().count("probability") == 8


def test_names_that_the_output_cannot_hold_are_escaped_and_stay_aligned(tmp_path):
    text = 'variable "größe" { type discrete [2] { "≥1", "x" }; } probability ("größe") { table 0.5 0.5; }'
    (tmp_path / "a.bif").write_text(text, "utf-8")
    code, out, notes = shell(tmp_path, "PYTHONIOENCODING=cp1252 $DB query a.bif")
    _, first, second, *_ = out.splitlines()
    assert (code, notes, first.split()[:3]) == (0, [], ["größe", r"\u22651", "0.5"])
    assert first.index("0.5") == second.index("0.5")
