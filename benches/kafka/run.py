#!/usr/bin/env python3
"""Runs a windowed count from topic to topic on each engine and prints a table. See README.md."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Union

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = ROOT / "target" / "kafka"
ENGINES = ["postroom", "postroom-group", "streams", "bare"]
KILLED_ENGINES = ["postroom", "streams"]
INPUT = "events"
COMMIT_INTERVAL_S = 1.0
PATIENCE_S = 120.0
STREAMS_JVM = ["-XX:+UseParallelGC", "-Xms256m", "-Xmx256m", "-XX:+UseTransparentHugePages"]
# Leaves the cores to the engine.
VERIFIER_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx256m"]

Command = Sequence[Union[str, Path]]


class Usage(NamedTuple):
    """What one run cost."""

    cpu_s: float
    peak_mib: float
    wall_s: float
    warm_records_per_cpu_s: float | None = None


def tool(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Runs a command to its end and returns its output, which is shown only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, env=env, cwd=ROOT, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}run.py: {command[0]} failed")
    return done.stdout


def note(text: str) -> None:
    """Reports progress."""
    print(f"run.py: {text}", file=sys.stderr)


def digest(*files: Path) -> str:
    """Names one version of some files."""
    return hashlib.sha256(b"".join(f.read_bytes() for f in files)).hexdigest()[:16]


def build_java() -> str:
    """Fetches and compiles into the cache, once for each version, and returns the class path."""
    pom, sources = HERE / "pom.xml", sorted(HERE.glob("*.java"))
    lib, jar = CACHE / f"bench-{digest(pom)}", CACHE / f"bench-{digest(pom, *sources)}.jar"
    with tempfile.TemporaryDirectory(dir=CACHE) as tmp:
        if not lib.is_dir():
            note("fetching Kafka Streams")
            fetched = Path(tmp, "lib")
            goal = "dependency:copy-dependencies"
            tool("mvn", "-B", "-q", "-f", pom, goal, f"-DoutputDirectory={fetched}")
            fetched.replace(lib)
        if not jar.is_file():
            classes, packed = Path(tmp, "classes"), Path(tmp, jar.name)
            tool("javac", "--release", "17", "-cp", lib / "*", "-d", classes, *sources)
            tool("jar", "cf", packed, "-C", classes, ".")
            packed.replace(jar)
    return os.pathsep.join(map(str, [jar, *sorted(lib.glob("*.jar"))]))


def build_rust() -> Path:
    """Builds the program that holds the Rust engines."""
    note("building the Rust engines")
    target = ["-p", "postroom-kafka", "--bench", "count"]
    for line in tool(
        "cargo", "bench", *target, "--no-run", "--message-format", "json"
    ).splitlines():
        message = json.loads(line)
        if message.get("executable") and message["target"]["name"] == "count":
            return Path(message["executable"])
    sys.exit("run.py: cargo built no benchmark named count")


def java(classpath: str, flags: list[str]) -> list[str]:
    """A JVM's command line, up to the main class."""
    quiet = ["-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    return ["java", *quiet, *flags, "-cp", classpath]


@contextmanager
def broker(directory: Path) -> Iterator[str]:
    """Runs a broker and yields its address."""
    script, env = ROOT / "scripts" / "kafka", {**os.environ, "POSTROOM_KAFKA_DIR": str(directory)}
    try:
        yield tool(script, "start", env=env).split()[-1]
    finally:
        tool(script, "stop", env=env)


@contextmanager
def child(
    command: Command, stdin: int = subprocess.DEVNULL, stdout: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a process, and kills it on the way out. By default it prints beside the table."""
    out = sys.stderr.fileno() if stdout is None else stdout
    # Unbuffered, so that `select` sees every line that has not been read.
    with subprocess.Popen(command, bufsize=0, stdin=stdin, stdout=out) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads of a process that has not been reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    """Peak resident memory, or 0 after the exit. `ru_maxrss` would count Python's too."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) / 1024
    return 0.0


class Verifier:
    """A running Verify.java, which describes the lines exchanged here."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout
        self.expected = self.rows = 0
        self.marked = self.new = False
        self.wait(lambda: self.expected > 0)

    def wait(self, done: Callable[[], bool], engine: subprocess.Popen[bytes] | None = None) -> None:
        """Follows the verifier until `done`. Fails if the engine exits or nothing happens."""
        deadline = time.monotonic() + PATIENCE_S
        while not done():
            if engine and engine.poll() is not None:
                sys.exit(f"run.py: the engine exited with status {engine.returncode}")
            if time.monotonic() > deadline:
                sys.exit(f"run.py: the output stopped at {self.rows} of {self.expected} rows")
            if not select.select([self.output], [], [], 0.05)[0]:
                continue
            deadline = time.monotonic() + PATIENCE_S
            word, _, number = self.output.readline().decode().strip().partition(" ")
            if word == "ready":
                self.expected = int(number)
            elif word == "rows":
                self.rows = int(number)
            elif word == "marked":
                self.marked = True
            elif word == "new":
                self.new = True
            elif not word:
                sys.exit("run.py: the verifier failed")

    def reach(self, share: float, engine: subprocess.Popen[bytes]) -> None:
        """Follows the verifier until that share of the rows has been committed."""
        self.wait(lambda: self.rows >= self.expected * share, engine)

    def follow(self, seconds: float, engine: subprocess.Popen[bytes]) -> None:
        """Follows the verifier for that long, or until the output is complete."""
        end = time.monotonic() + seconds
        self.wait(lambda: self.complete() or time.monotonic() >= end, engine)

    def complete(self) -> bool:
        """Whether as many rows as expected have been committed."""
        return self.rows >= self.expected

    def mark(self) -> None:
        """Makes `new` wait for a row that has not been written yet."""
        self.marked = self.new = False
        self.input.write(b"\n")
        self.wait(lambda: self.marked)

    def check(self) -> None:
        """Fails unless the topic holds exactly the expected rows."""
        self.input.close()
        self.output.read()
        if self.process.wait():
            sys.exit("run.py: the output is not the expected one")


@dataclass
class Bench:
    """A broker with its input loaded, and what runs against it."""

    classpath: str
    program: Path | None
    scratch: Path
    brokers: str
    records: int
    records_with_closing: int
    amounts: int
    jobs: int = 0

    def engine(self, name: str) -> list[str]:
        """An engine's command line, up to the arguments that all engines share."""
        if name == "streams":
            return [*java(self.classpath, STREAMS_JVM), "Streams"]
        modes = {"postroom": "task", "postroom-group": "group", "bare": "bare"}
        return [str(self.program), modes[name]]

    def fresh_id(self) -> str:
        """An application id that the broker has not seen."""
        self.jobs += 1
        return f"count-{self.jobs}"

    @contextmanager
    def job(self, name: str) -> Iterator[tuple[Command, Verifier]]:
        """Yields the command of a new application, and the verifier of its output topic."""
        app = self.fresh_id()
        output, state = f"{app}-output", self.scratch / app
        state.mkdir()
        verify = [*java(self.classpath, VERIFIER_JVM), "Verify"]
        verify += [self.brokers, output, str(self.records)]
        with child(verify, subprocess.PIPE, subprocess.PIPE) as process:
            yield [*self.engine(name), self.brokers, app, INPUT, output, state], Verifier(process)

    def warm_up(self, name: str) -> None:
        """Runs up to the first output, so that no run pays for the broker's first transaction."""
        with self.job(name) as (command, verifier), child(command) as process:
            verifier.wait(lambda: verifier.rows > 0, process)

    def throughput(self, name: str) -> Usage:
        """Runs an engine from its start until its last row is committed."""
        if name == "bare":
            return self.bare()
        with self.job(name) as (command, verifier):
            started = time.monotonic()
            with child(command) as process:
                verifier.reach(0.5, process)
                first_half_cpu = cpu_seconds(process.pid)
                # A commit's rows arrive in several pieces.
                verifier.follow(COMMIT_INTERVAL_S / 4, process)
                records_left = self.records * (1 - verifier.rows / verifier.expected)
                verifier.wait(verifier.complete, process)
                wall = time.monotonic() - started
                cpu, peak = cpu_seconds(process.pid), peak_mib(process.pid)
            verifier.check()
        warm = records_left / (cpu - first_half_cpu) if cpu > first_half_cpu else 0
        return Usage(cpu, peak, wall, warm or None)

    def bare(self) -> Usage:
        """Runs the loop that only parses, which exits by itself."""
        command = [*self.engine("bare"), self.brokers, self.fresh_id(), INPUT]
        command.append(str(self.records_with_closing))
        started, peak = time.monotonic(), 0.0
        deadline = started + PATIENCE_S + self.records / 100_000
        with child(command, stdout=subprocess.PIPE) as process:
            # WNOWAIT keeps the times in /proc. The peak goes at the exit, so it is sampled.
            while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if time.monotonic() > deadline:
                    sys.exit("run.py: bare did not finish")
                peak = max(peak, peak_mib(process.pid))
                time.sleep(0.01)
            usage = Usage(cpu_seconds(process.pid), peak, time.monotonic() - started)
            printed = process.communicate()[0].decode().strip()
        if process.returncode:
            sys.exit(f"run.py: bare exited with status {process.returncode}")
        if printed != str(self.amounts):
            sys.exit(f"run.py: bare printed {printed!r}, but the amounts add up to {self.amounts}")
        return usage

    def recoveries(self, name: str, kills: int) -> list[float]:
        """Kills one job several times, and returns the seconds from each kill to new output."""
        seconds: list[float] = []
        with self.job(name) as (command, verifier):
            killed = 0.0
            for life in range(kills + 1):
                with child(command) as process:
                    if life:
                        verifier.wait(lambda: verifier.new or verifier.complete(), process)
                        if not verifier.new:
                            break
                        seconds.append(time.monotonic() - killed)
                    share = 1 if life == kills else (life + 1) / (kills + 3)
                    verifier.reach(share, process)
                    # Rows appear at a commit, when a kill would lose the least work.
                    verifier.follow(COMMIT_INTERVAL_S / 2, process)
                    if verifier.complete():
                        break
                    killed = time.monotonic()
                verifier.mark()
            verifier.check()
        return seconds


def table(records: int, usages: dict[str, list[Usage]], recoveries: dict[str, list[float]]) -> str:
    """The medians in Markdown, with ratios to Kafka Streams if it ran."""
    columns = ["Records per CPU second", "Second half", "Peak MiB", "Wall s", "Kill to output s"]
    formats = [",.0f", ",.0f", ",.0f", ".1f", ".2f"]
    medians = {}
    for name, runs in usages.items():
        samples = [
            [records / run.cpu_s for run in runs],
            [run.warm_records_per_cpu_s for run in runs if run.warm_records_per_cpu_s],
            [run.peak_mib for run in runs],
            [run.wall_s for run in runs],
            recoveries[name],
        ]
        medians[name] = [statistics.median(s) if s else None for s in samples]
    peer = medians.get("streams", [None] * len(columns))
    lines = [f"| Engine | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
    for name, figures in medians.items():
        cells = []
        for figure, base, spec in zip(figures, peer, formats):
            ratio = f" ({figure / base:.2f}x)" if figure and base and name != "streams" else ""
            cells.append("-" if figure is None else f"{figure:{spec}}{ratio}")
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def measure(bench: Bench, engines: list[str], runs: int) -> str:
    """Runs the engines in turns, so that a slow spell of the machine hits them all."""
    usages: dict[str, list[Usage]] = {name: [] for name in engines}
    recoveries: dict[str, list[float]] = {name: [] for name in engines}
    for name in engines:
        if name != "bare":
            bench.warm_up(name)
    for _ in range(runs):
        for name in engines:
            usage = bench.throughput(name)
            usages[name].append(usage)
            note(f"{name}: {usage.cpu_s:.2f} CPU s, {usage.peak_mib:.0f} MiB, {usage.wall_s:.1f} s")
    for name in engines:
        if name in KILLED_ENGINES:
            seconds = recoveries[name] = bench.recoveries(name, runs)
            note(f"{name}: seconds from a kill to new output: {[round(s, 2) for s in seconds]}")
            if len(seconds) < runs:
                note(f"{name}: finished after {len(seconds)} of {runs} kills; raise --records")
    return table(bench.records, usages, recoveries)


def positive(text: str) -> int:
    """An argparse type for integers from 1 up."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def engine_list(text: str) -> list[str]:
    """An argparse type for engines with commas between them."""
    names = list(dict.fromkeys(text.split(",")))
    if not set(names) <= set(ENGINES):
        raise argparse.ArgumentTypeError(f"choose from {','.join(ENGINES)}")
    return names


def main() -> None:
    """Builds the engines, loads a broker and prints the table."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    option = parser.add_argument
    option("--records", type=positive, default=16_000_000, help="input size (default: %(default)s)")
    option("--runs", type=positive, default=3, help="runs to take the median of (default: 3)")
    option("--engines", type=engine_list, default=ENGINES, help=f"default: {','.join(ENGINES)}")
    option("--program", type=Path, help="the Rust engines' program (default: built by cargo)")
    args = parser.parse_args()
    if not Path("/proc/self/stat").exists():
        sys.exit("run.py: needs Linux, for /proc")
    if not all(map(shutil.which, ["java", "javac", "jar", "mvn"])):
        sys.exit("run.py: a JDK (17 or later) and mvn must be on PATH")
    program = args.program and args.program.resolve()
    if program and not shutil.which(program):
        parser.error(f"{program} is not an executable")
    # Unwinding stops the children and removes their files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    CACHE.mkdir(parents=True, exist_ok=True)

    if not program and args.engines != ["streams"]:
        program = build_rust()
    classpath = build_java()
    with tempfile.TemporaryDirectory(dir=CACHE) as tmp, broker(Path(tmp, "broker")) as brokers:
        note(f"loading {args.records:,} records")
        load = [*java(classpath, ["-XX:+UseSerialGC"]), "Load", brokers, INPUT, str(args.records)]
        total, amounts = map(int, tool(*load).split())
        bench = Bench(classpath, program, Path(tmp), brokers, args.records, total, amounts)
        print(measure(bench, args.engines, args.runs))


if __name__ == "__main__":
    main()
