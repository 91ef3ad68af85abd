"""The perftap command: usage, tables, recordings, commands and the daemon."""

import datetime
import gzip
import json
import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading

import pytest

import rig
from rig import terminal

FAULTS = "page-faults/name=faults,period=1,call-graph=fp/"
FAST = ("--window", "100ms", "-e", "cpu-clock/name=cpu,freq=499/")
HOSTILE = "\x1b[2J\x9b\a\n\u202e<i>"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@pytest.fixture(autouse=True)
def private_socket(monkeypatch, tmp_path):
    monkeypatch.setenv("PERFTAP_SOCKET", str(tmp_path / "absent"))


def perftap(*args, **options):
    done = rig.run("perftap", *args, **options)
    done.text = done.stdout.decode(errors="replace")
    return done


def own_samples(profile):
    return {row["symbol"]: row["samples"] for row in profile["rows"]}


def record(path, *command):
    subprocess.run(["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "page-faults:u",
                    "-c1", "-o", path, *command], check=True)
    return path


@pytest.fixture(scope="module")
def recordings(workload, tmp_path_factory):
    """Two builds with different names, in which first and second swap their shares."""
    folder = tmp_path_factory.mktemp("recordings")
    new = shutil.copy(workload("toucher.c", "-O1"), folder / "toucher-2")
    return (record(folder / "old.data", workload("toucher.c"), "3000", "1000"),
            record(folder / "new.data", new, "500", "1500", HOSTILE))


@pytest.fixture(scope="module")
def public(workload):
    """A folder with the programs, which any user can reach."""
    with tempfile.TemporaryDirectory(prefix="perftap-") as folder:
        os.chmod(folder, 0o755)
        for name in "perftap", "perftap-opener", "perftap-indexer":
            shutil.copy(rig.BUILD / name, folder)
        for source in "toucher.c", "split.c":
            shutil.copy(workload(source), folder)
        yield pathlib.Path(folder)


def as_ordinary_user(public, *args, **options):
    user = NOBODY if os.geteuid() == 0 else {}
    return rig.run(public / "perftap", *args, cwd=public, **user, **options)


@pytest.mark.parametrize("args, hint", [
    ("", "Commands:"),
    ("repotr", "use one of status"),
    ("report --veiw stacks", "--veiw is not an option"),
    ("report --view", "--view needs a value"),
    ("report --view stack", "stacks"),
    ("report --format xml", "table"),
    ("report --last soon", "soon"),
    ("report --from 25:00", "25:00"),
    ("report perf.data", "put -i before a recording"),
    ("report --", "must follow"),
    ("report --pid 1 -- true", "--pid"),
    ("report -e cpu-clock", "--event"),
    ("report -e cpu-clock/frq=1/ -- true", "frq"),
    ("report -i x --duration 1s", "only one"),
    ("report --duration 0", "--duration"),
    ("report -i x --memory lots", "--memory"),
    ("report -i x --symbols nowhere", "nowhere"),
    ("report --base-last 1m", "not an option"),
    ("status --format folded", "table or json"),
    ("tail --count 0", "--count"),
    ("tail --to now", "not an option"),
    ("diff", "--base-"),
    ("diff --base-view stacks", "same view"),
    ("diff --base-last 1h --format folded", "table or json"),
    ("top", "needs a terminal"),
])
def test_wrong_usage(args, hint):
    done = perftap(*args.split(), status=2)
    assert hint in done.stderr and not done.stdout


@pytest.mark.parametrize("command", ["status", "tail", "top", "report", "diff"])
def test_help_is_narrow_and_the_manual_has_every_option(command):
    text = perftap(command, "--help").text
    assert f"Examples:\n  perftap {command}" in text
    assert max(map(len, text.splitlines())) <= 80
    manual = (rig.ROOT / "docs/man/perftap.1").read_text().replace("\\-", "-")
    assert [name for name in re.findall(r"--[a-z][a-z_-]+", text.partition("Examples:")[0])
            if name not in manual] == []


@pytest.mark.parametrize("line, want", [
    ("re", "report"), ("-s x ta", "tail"), ("report --dur", "--duration"),
    ("report --view b", "branches blocks"), ("tail --view = st", "stacks"),
    ("diff --base-u", "--base-unit"), ("report -- make --d", ""),
])
def test_completion(line, want):
    script = ('. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_perftap "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"')
    assert subprocess.check_output(
        ["bash", "-c", script, "bash", rig.ROOT / "cli/completion/perftap", rig.BUILD / "perftap",
         *line.split()], text=True).strip() == want


@pytest.mark.parametrize("command", ["status", "tail", "report"])
def test_no_daemon(command):
    assert "perftapd is not running at" in perftap(command, status=1).stderr


def test_options_that_the_daemon_would_not_see():
    assert "no effect on the daemon" in perftap("report", "--symbols", ".", status=1).stderr


def test_someone_outside_the_group_is_told_so(root, public):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(public / "sock"))
        server.listen()
        os.chmod(public / "sock", 0o660)
        done = as_ordinary_user(public, "-s", public / "sock", "status", status=1)
    assert "members of the group perftap" in done.stderr


def test_a_reply_that_is_cut_short_is_a_failure(tmp_path):
    def answer():
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nmain 1\n")

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "sock"))
        server.listen()
        threading.Thread(target=answer, daemon=True).start()
        done = perftap("-s", tmp_path / "sock", "report", "--format", "folded", status=1)
    assert "went away" in done.stderr and not done.stdout


def test_a_recording_as_tables(recordings):
    text = perftap("report", "-i", recordings[0]).text
    assert re.search(r"SELF +TOTAL +SAMPLES +OBJECT +FUNCTION\n.*% +3000 +toucher +first\n"
                     r".*% +1000 +toucher +second\n", text), text
    samples = rig.perftap_json("status", "-i", recordings[0])["samples"]
    assert re.search(rf"^page-faults:u +{samples} ", perftap("status", "-i", recordings[0]).text,
                     re.M)


def test_a_recording_without_timestamps_has_no_rates(workload, tmp_path):
    data = tmp_path / "perf.data"
    subprocess.run(["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock:u",
                    "--per-thread", "--no-timestamp", "-o", data, workload("split.c"), "0.1"],
                   check=True)
    done = perftap("report", "-i", data)
    assert " heavy\n" in done.text and "no timestamps" in done.stderr
    assert not re.search("CORES|cores| over ", done.text)
    assert rig.perftap_json("report", "-i", data)["duration_ms"] is None


def test_a_recording_answers_as_the_daemon_does(recordings):
    with rig.Daemon("--replay", recordings[0]) as daemon:
        daemon.finish()
        for query in ["--format", "folded"], ["--format", "folded", "--comm", "no such&name"]:
            local = perftap("report", "-i", recordings[0], *query)
            remote = perftap("-s", daemon.socket, "report", *query)
            assert local.stdout == remote.stdout
        assert perftap("tail", "-s", daemon.socket, "--after", 0, "--format",
                       "folded").text.count("toucher;first 3000\n") == 1
        assert "match none" in local.stderr and "match none" in remote.stderr
        assert "page-faults" in perftap("report", "-s", daemon.socket, "--event", "x",
                                        status=2).stderr
        assert perftap("report", "-s", daemon.socket, "--view", "branches", status=1).stderr


def test_warnings_go_to_standard_error(recordings):
    for format in "table", "json":
        done = perftap("report", "-i", recordings[0], "--comm", "nobody", "--format", format)
        assert "warning: the filters match none" in done.stderr
    assert json.loads(done.stdout)["warnings"]


def test_output_survives_a_failed_query(recordings, tmp_path):
    output, failing = tmp_path / "out", ("report", "-i", recordings[0], "--view", "branches")
    perftap(*failing, "-o", output, status=1)
    assert not output.exists()
    output.write_text("precious" * 10000)
    perftap(*failing, "-o", output, status=1)
    assert output.read_text() == "precious" * 10000

    assert not perftap("report", "-i", recordings[0], "--format", "pprof", "-o", output).stdout
    assert b"first" in gzip.decompress(output.read_bytes())
    assert "overwrite" in perftap("report", "-i", output, "-o", output, status=2).stderr
    assert "No space" in perftap("status", "-i", recordings[0], "-o", "/dev/full", status=1).stderr


def test_an_object_that_is_a_file_means_its_build(workload, tmp_path):
    ran = pathlib.Path(shutil.copy(workload("toucher.c"), tmp_path / "app"))
    subprocess.run(["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "page-faults:u", "-c1",
                    "-o", tmp_path / "data", ran, "30", "10"], check=True)
    kept = ran.rename(tmp_path / "kept")
    assert "first" not in own_samples(rig.perftap_json("report", "-i", tmp_path / "data"))
    profile = rig.perftap_json("report", "-i", "data", "--object", "kept", cwd=tmp_path)
    assert own_samples(profile)["first"] == 30

    ran.symlink_to(kept)
    with rig.Daemon("--replay", tmp_path / "data") as daemon:
        daemon.finish()
        assert rig.perftap_json("report", "-s", daemon.socket, "--object",
                                workload("toucher.c"))["samples"] == profile["samples"]


def test_local_times():
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/sock")
        server.listen()
        start = datetime.datetime.now(zone).replace(second=0) - datetime.timedelta(hours=3)
        with rig.running(rig.BUILD / "perftap", "-s", f"{folder}/sock", "report", "--from",
                         f"{start:%H:%M}", env={**os.environ, "TZ": "IST-5:30"}):
            with server.accept()[0] as client:
                request = client.recv(4096).decode().replace("%3A", ":")
    assert f"?from={start.astimezone(datetime.timezone.utc):%FT%TZ} " in request


@pytest.mark.parametrize("view, highlight, key", [("branches", "Worst predicted:", "mispredicted"),
                                                  ("blocks", "Slowest blocks:", "cycles")])
def test_branch_tables_end_with_what_costs_most(corpus, view, highlight, key):
    query = "-i", corpus / "lbr-skylake-32.data", "--view", view
    worst = rig.perftap_json("report", *query, "--sort", key)["rows"][0]
    first_row = perftap("report", *query).text.partition(highlight)[2].splitlines()[2].split()
    assert str(worst["count"]) in first_row and str(worst[key]) in first_row


@pytest.mark.parametrize("query", ["--by comm", "--view totals --by comm", "--format folded",
                                   "--view stacks --by comm", "--format json --by comm"])
def test_no_control_character_reaches_a_terminal(recordings, query):
    text = terminal.without_styles(terminal.shown("report", "-i", recordings[1], *query.split()))
    assert "[2J" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)


def test_colour_and_width(recordings):
    query = "report", "-i", recordings[0], "--by", "pid,comm"
    coloured = terminal.shown(*query, columns=50)
    plain = terminal.shown(*query, columns=50, NO_COLOR="1")
    assert "\x1b[0;1m" in coloured and not re.search(r"\x1b\[[0-9;]*m", plain)
    assert terminal.without_styles(coloured) == terminal.without_styles(plain)
    assert max(map(len, terminal.without_styles(plain).splitlines())) <= 50
    assert terminal.shown(*query, LC_ALL="C").isascii()
    assert "\x1b" not in perftap(*query).text
    assert "binary" in terminal.shown(*query, "--format", "pprof", status=2)


def test_a_long_read_shows_progress_and_can_be_interrupted():
    with (rig.running(rig.BUILD / "tests/tools/synth", "--samples", 10**12, "-",
                      stdout=subprocess.PIPE) as writer,
          terminal.on_terminal("report", "-i", "-", "--view", "totals",
                               stdin=writer.stdout) as (process, read)):
        assert b"Reading: " in read()
        process.send_signal(signal.SIGINT)
        assert b"100.0%" in b"".join(iter(read, b""))
        assert process.wait() == 0


def test_diff_matches_functions_across_builds(recordings):
    sides = "--base-input", recordings[0], "-i", recordings[1]
    diff = rig.perftap_json("diff", *sides)
    grew, shrank = diff["rows"][0], diff["rows"][-1]
    assert (grew["symbol"], grew["base_samples"], grew["samples"]) == ("second", 1000, 1500)
    assert (shrank["symbol"], shrank["base_samples"], shrank["samples"]) == ("first", 3000, 500)
    assert grew["change"] == pytest.approx(1500 / diff["current"]["weight"]
                                           - 1000 / diff["base"]["weight"])
    assert re.search(r"FUNCTION\n *\+4\d\.\d%.* second\n *-\d\d\.\d%.* first\n.*\(other\)\n$",
                     perftap("diff", *sides, "--limit", 2).text)


def test_diff_of_two_filters(recordings):
    diff = rig.perftap_json("diff", "-i", recordings[0], "--match", "second",
                            "--base-match", "first")
    assert {row["symbol"]: row["change"] for row in diff["rows"]} == {"second": 1, "first": -1}
    assert "base profile is empty" in perftap("diff", "-i", recordings[0], "--base-comm", "x",
                                              status=1).stderr


@pytest.fixture
def unprivileged():
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid keeps ordinary users from sampling")


def test_a_command_and_its_children_as_an_ordinary_user(unprivileged, public):
    done = as_ordinary_user(public, "report", "-e", FAULTS, "--format", "json", "--", "sh", "-c",
                            "read line; echo $line; ./toucher 9 3; ./toucher 9 3; exit 7",
                            input=b"hello\n", status=7)
    counts = own_samples(json.loads(done.stdout))
    assert (counts["first"], counts["second"]) == (18, 6)
    assert "hello\n" in done.stderr


def test_a_command_gets_a_timer_with_whole_stacks(unprivileged, public):
    text = as_ordinary_user(public, "report", "--view", "stacks", "--", "./split", "0.2").stdout
    assert re.search(r"CORES(.|\n)* heavy < left < main < .* < _start\n", text.decode())


def test_a_command_keeps_standard_output_if_the_report_has_a_file(unprivileged, tmp_path):
    done = perftap("report", "-e", FAULTS, "-o", tmp_path / "out", "--", "echo", "hello")
    assert done.text == "hello\n" and "FUNCTION" in (tmp_path / "out").read_text()


def test_commands_that_fail(unprivileged, tmp_path):
    assert "cannot run ./absent" in perftap("report", "--", "./absent", status=127).stderr
    perftap("report", "--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)
    perftap("report", "-e", FAULTS, "--view", "branches", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()


def test_a_signal_ends_the_command_and_still_gives_a_report(unprivileged):
    with rig.running(rig.BUILD / "perftap", "report", "-e", FAULTS, "--format", "json", "--", "sh",
                     "-c", "echo ready; exec sleep 1000", stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE) as process:
        assert b"ready\n" in iter(process.stderr.readline, b"")
        process.terminate()
        assert json.load(process.stdout)["samples"] > 0
        assert process.wait() == 128 + signal.SIGTERM


def test_duration_samples_the_machine(root, workload):
    with rig.running(workload("split.c")) as busy:
        profile = rig.perftap_json("report", "--duration", "500ms", "--pid", busy.pid, "-e",
                                   "cpu-clock/call-graph=no/")
    assert own_samples(profile)["heavy"] > 0


def test_status_report_and_tail_of_a_live_daemon(root, workload):
    with rig.Daemon(*FAST) as daemon, rig.running(workload("split.c")) as busy:
        ask = "-s", daemon.socket, "--pid", busy.pid
        rig.wait_for(lambda: "heavy" in own_samples(daemon.profile(pid=busy.pid)))
        assert re.search(r"^cpu +running +\d+", perftap("status", *ask[:2]).text, re.M)
        assert re.search(r"% +(\d|<0)\.\d\d .* split +heavy\n", perftap("report", *ask).text)

        lines = perftap("tail", *ask, "--format", "json", "--count", 3).text.splitlines()
        first, *rest = map(json.loads, lines)
        assert len(rest) == 2
        assert rest[-1]["seq"] - first["seq"] == sum(line["windows"] for line in rest)
        rows = perftap("tail", *ask, "--format", "rows", "--after", 0, "-n", 1).text.splitlines()
        assert "heavy" in [json.loads(row).get("symbol") for row in rows]
        assert re.search(r"\d\d:\d\d:\d\d +[▁-█]+  cpu: .* cores(.|\n)* heavy\n",
                         terminal.without_styles(terminal.shown("tail", *ask, "--after", 0, "-n1")))


def test_tail_outlives_the_daemon_and_shows_the_gap(root, tmp_path):
    link = tmp_path / "link"
    command = rig.BUILD / "perftap", "-s", link, "tail", "--format"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with rig.Daemon(*FAST) as old:
        link.symlink_to(old.socket)
        with (rig.running(*command, "json", **pipes) as lines,
              rig.running(*command, "table", **pipes) as tables):
            assert json.loads(lines.stdout.readline())["gap"] is None
            assert "cpu: " in tables.stdout.readline()
            old.stop()
            assert any("has gone" in line for line in lines.stderr)
            with rig.Daemon(*FAST) as new:
                link.unlink()
                link.symlink_to(new.socket)
                gap = next(line["gap"] for line in map(json.loads, lines.stdout) if line["gap"])
                assert gap["reason"] == "restart"
                assert any("gap: perftapd restarted" in line for line in tables.stdout)
