"""perftap top, in tmux."""

import re
import shutil
import signal

import rig
from rig.terminal import Tmux

SPLIT = "split.c", "-fno-omit-frame-pointer"
EVENTS = ("--window", "100ms", "-e", "cpu-clock/name=cpu,freq=199,call-graph=fp/",
          "-e", "context-switches/name=switches,period=10/")


def test_exploring(root, workload, tmp_path):
    program = shutil.copy(workload(*SPLIT), tmp_path / "top\x1b[2J\n")
    with (rig.running(program) as busy, rig.Daemon(*EVENTS) as daemon,
          Tmux("-s", daemon.socket, "top", "--event", "cpu") as top):
        top.expect(r"\[1 Functions\]", r"^cpu: .* cores", " heavy$")
        top.press("2")
        top.expect(r"\[2 Units\]", " UNIT$")
        top.press("Tab", "/", f"tid={busy.pid}", "Enter")
        top.expect(r"\[3 Processes\]", f"^tid={busy.pid}", f"100.0%.* {busy.pid} +top�\\[2J�$")
        top.press("Enter")
        top.expect(f" pid={busy.pid}", r"FUNCTION\n.* heavy\n.* light$")

        top.press("p")
        paused = top.expect("^PAUSED", r"FUNCTION\n.* heavy\n.* light$")
        top.press("Down", "Enter")
        top.expect("Callers and callees of light", r"FUNCTION\ncaller .* right$", "^self .* light$")
        top.press("Enter")
        top.expect("callees of right", r"^caller .* main$", r"^callee .* light$")
        daemon.settle()
        top.press("Left", "Left")
        assert top.expect(" heavy$", absent="Callers") == paused

        top.press("p", "Left", "Left", "e")
        top.expect("^switches: ", absent="PAUSED|id=")
        top.press("5")
        top.expect(r"\[5 Branches\]\D+6(.|\n)*branch", absent="switches: ")
        top.press("?")
        top.expect("Switch event")
        top.press("x", "q")
        top.expect("^exit 0")


def test_resize_and_a_daemon_that_hangs_or_restarts(root, workload, tmp_path):
    link = tmp_path / "link"
    with rig.running(workload(*SPLIT)) as busy, rig.Daemon(*EVENTS) as old:
        link.symlink_to(old.socket)
        with Tmux("-s", link, "top", "--event", "cpu", "--pid", busy.pid) as top:
            top.expect("SAMPLES", " heavy$")
            top.resize(3, 2)
            top.resize(40, 10)
            top.expect(" heavy$", r"^q quit.*\n\Z", absent="SAMPLES")
            top.resize(120, 30)
            top.expect("SAMPLES", " heavy$")

            old.stop()
            top.expect("perftapd has gone")
            with rig.Daemon(*EVENTS) as new:
                link.unlink()
                link.symlink_to(new.socket)
                top.expect(" heavy$", absent="has gone")
                new.process.send_signal(signal.SIGSTOP)
                try:
                    top.press("4")
                    top.press("q")
                    top.expect("^exit 0")
                finally:
                    new.process.send_signal(signal.SIGCONT)


def test_a_recording_with_branches(corpus):
    query = "-i", corpus / "lbr-skylake-32.data", "--view", "branches"
    worst = rig.perftap_json("report", *query, "--sort", "mispredicted")["rows"][0]
    with Tmux("top", *query, columns=160, lines=10) as top:
        top.expect(r"\[5 Branches\]", "MISSED")
        top.press("s")
        top.expect("sort=mispredicted", rf" TO\n.* {worst['count']:,} +{worst['mispredicted']:,} ")
        top.press("6")
        first = re.search(r" END\n(.*)", top.expect(r"\[6 Blocks\]", " END$"))[1]
        top.press("End")
        top.expect(" END$", absent=re.escape(first))
        top.press("C-c")
        top.expect("^exit 0")
