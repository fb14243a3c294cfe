#!/usr/bin/env python3
"""Runs one workload on Apache Flink and prints one JSON line. See README.md."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

VERSION = "2.3.0"
DIST = f"flink-dist-{VERSION}.jar"
HERE = Path(__file__).resolve().parent
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = CACHE_HOME.resolve() / "postroom-flink"

Figures = dict[str, Any]


class Workload(NamedTuple):
    """A workload's default size, and the answer at that size."""

    n: int
    keys: int
    key_groups: int
    outputs: int
    checksum: str


WORKLOADS = {
    "keyed-sum": Workload(100_000_000, 10_000, 1, 100_000_000, "4e3c83b36478c225"),
    "window": Workload(40_000_000, 10_000, 1, 409_575, "eeee39f2ddbdf0ad"),
    "sliding": Workload(2_000_000, 10_000, 1, 119_589, "73052dde90a6b9a8"),
    "sliding-panes": Workload(40_000_000, 10_000, 1, 499_575, "9db27953735c1346"),
    "timers": Workload(10_000_000, 100_000, 1, 2_755_720, "0084cd3dd5fe2091"),
    "checkpoint": Workload(15_000_000, 5_000_000, 128, 15_000_000, "69c6542bcb9ce4e8"),
    "struct-state": Workload(15_000_000, 1_000_000, 128, 15_000_000, "034257095bb86c4e"),
    "large-state": Workload(1_000_000, 4_000_000, 128, 1_000_000, "b5aa9c09bf6cd12e"),
    "mailbox": Workload(50_000_000, 1, 1, 1, "331316bfe46fb5ed"),
    "timer-lateness": Workload(2_000, 1, 1, 2_000, "3a2887000d637691"),
    "startup": Workload(1, 10_000, 1, 1, "e34a799b477af587"),
}
# Their events come from the benchmark, which also checks their answers.
NEXMARK = [f"nexmark-q{number}" for number in (3, 4, 5, 7, 8, 11)]
COLLECTORS = {
    "parallel": ["-XX:+UseParallelGC"],
    "g1": ["-XX:+UseG1GC", "-XX:MaxGCPauseMillis=10"],
    "zgc": ["-XX:+UseZGC"],
    "shenandoah": ["-XX:+UseShenandoahGC"],
}


@dataclass(frozen=True)
class Options:
    """The command line, with the workload's defaults filled in."""

    workload: str
    n: int
    keys: int
    key_groups: int
    runs: int
    heap: str
    gc: str
    gap_gc: str
    interval: int
    events: Path | None
    jvm: list[str]


class JvmRun(NamedTuple):
    """What one JVM printed, and what was seen of it from outside."""

    figures: Figures
    started_epoch_s: float
    peak_rss_mib: float


def tool(*command: str | Path, env: dict[str, str] | None = None) -> None:
    """Runs a build tool, whose output is shown only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}run.py: {command[0]} failed")


def extract_dist(package: Path, target: Path) -> None:
    """Copies Flink's jar out of a wheel or a source archive.

    In pieces, because Linux counts this process's peak memory in that of every JVM it starts.
    """
    suffix = f"lib/{DIST}"
    with target.open("wb") as out:
        if package.suffix == ".whl":
            with zipfile.ZipFile(package) as wheel:
                for name in wheel.namelist():
                    if name.endswith(suffix):
                        shutil.copyfileobj(wheel.open(name), out)
                        return
        else:
            with tarfile.open(package) as archive:
                for member in archive:
                    if member.name.endswith(suffix) and (jar := archive.extractfile(member)):
                        shutil.copyfileobj(jar, out)
                        return
    sys.exit(f"run.py: {package.name} holds no {DIST}")


def flink_jar() -> Path:
    """Finds Flink's jar, downloading it the first time."""
    if lib := os.environ.get("FLINK_LIB"):
        jar = Path(lib).resolve() / DIST
        if not jar.is_file():
            sys.exit(f"run.py: FLINK_LIB holds no {DIST}")
        return jar
    jar = CACHE / "lib" / DIST
    if not jar.is_file():
        print(f"run.py: downloading Flink {VERSION} into {CACHE}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as tmp:
            download, unpacked = Path(tmp, "download"), Path(tmp, DIST)
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-cache-dir"]
            requirement = f"apache-flink-libraries=={VERSION}"
            tool(*pip, "--dest", download, requirement, env={**os.environ, "TMPDIR": tmp})
            (package,) = download.iterdir()
            extract_dist(package, unpacked)
            jar.parent.mkdir(exist_ok=True)
            unpacked.replace(jar)
    return jar


def classpath() -> str:
    """Compiles the sources into the cache, once for each version of them."""
    flink, sources = flink_jar(), sorted(HERE.glob("*.java"))
    digest = hashlib.sha256(b"".join(s.read_bytes() for s in sources)).hexdigest()
    jar = CACHE / f"peer-{digest[:16]}.jar"
    if not jar.is_file():
        with tempfile.TemporaryDirectory(dir=CACHE) as tmp:
            tool("javac", "--release", "17", "-proc:none", "-cp", flink, "-d", tmp, *sources)
            with zipfile.ZipFile(Path(tmp, jar.name), "w") as archive:
                for compiled in Path(tmp).glob("*.class"):
                    archive.write(compiled, compiled.name)
            Path(tmp, jar.name).replace(jar)
    return f"{jar}{os.pathsep}{flink}"


def jvm(options: Options, workload: str, flags: list[str]) -> JvmRun:
    """Runs one JVM to its end."""
    properties = {
        "workload": workload,
        "n": options.n,
        "keys": options.keys,
        "keyGroups": options.key_groups,
        "runs": options.runs,
        "interval": options.interval,
        "events": options.events and options.events.resolve(),
    }
    with tempfile.TemporaryDirectory(dir=CACHE) as tmp, Path(tmp, "log").open("w+") as log:
        command = ["java", "-XX:-UsePerfData", *flags, *options.jvm, f"-Djava.io.tmpdir={tmp}"]
        command += [f"-Dpeer.{name}={value}" for name, value in properties.items()]
        command += ["-cp", classpath(), "Peer"]
        started = time.time()
        child = subprocess.Popen(command, cwd=tmp, stdout=log, stderr=log)
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except BaseException:
            child.kill()
            child.wait()
            raise
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        sys.exit(f"{output}run.py: java exited with status {child.returncode}")
    figures = json.loads(next(line for line in output.splitlines() if line.startswith('{"')))
    rss_units_per_mib = 2**20 if sys.platform == "darwin" else 2**10
    return JvmRun(figures, started, usage.ru_maxrss / rss_units_per_mib)


def tuned(options: Options, workload: str, gc: str) -> Figures:
    """Runs one JVM with a fixed, pre-touched heap."""
    flags = [f"-Xms{options.heap}", f"-Xmx{options.heap}", "-XX:+AlwaysPreTouch", *COLLECTORS[gc]]
    if sys.platform == "linux":
        flags.append("-XX:+UseTransparentHugePages")
    return jvm(options, workload, flags).figures


def checkpoint(options: Options) -> Figures:
    """Measures throughput and the longest gap, each under the collector that suits it."""
    figures = tuned(options, "checkpoint", options.gc)
    gap = tuned(options, "checkpoint-gap", options.gap_gc)
    if (gap.pop("outputs"), gap.pop("checksum")) != (figures["outputs"], figures["checksum"]):
        sys.exit("run.py: the throughput pass and the gap pass gave different checksums")
    settings = {"gc": options.gc, "gap_gc": options.gap_gc, "interval_ms": options.interval}
    return {**settings, **gap, **figures}


def startup(options: Options) -> Figures:
    """Measures the time to the first result, with default flags and with flags tuned for it."""
    result: Figures = {}
    with tempfile.TemporaryDirectory(dir=CACHE) as tmp:
        archive = Path(tmp, "classes.jsa")
        # Also warms the page cache.
        jvm(options, "startup", [f"-XX:ArchiveClassesAtExit={archive}"])
        quick = [f"-XX:SharedArchiveFile={archive}", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        for prefix, flags in ("", []), ("tuned_", quick):
            millis, rss = [], []
            for _ in range(options.runs):
                figures, started, peak = jvm(options, "startup", flags)
                millis.append(figures.pop("first_result_epoch_us") / 1e3 - started * 1e3)
                rss.append(peak)
            result[prefix + "first_result_ms"] = round(statistics.median_low(millis), 1)
            result[prefix + "peak_rss_mib"] = round(statistics.median_low(rss), 1)
    return {**result, **figures}


def at_least(minimum: int) -> Callable[[str], int]:
    """An argparse type for integers from `minimum` up."""

    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def parse_options() -> Options:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    option = parser.add_argument
    option("workload", choices=[*WORKLOADS, *NEXMARK])
    option("--events", type=Path, metavar="FILE", help="for Nexmark: the events (see README.md)")
    option("--n", type=at_least(1), help="events, mails or timers (default: see README.md)")
    option("--keys", type=at_least(1), help="KEYS (default: see README.md)")
    option("--runs", type=at_least(1), default=1, help="runs to take the median of (default: 1)")
    option("--key-groups", type=at_least(1), help="maximum parallelism (default: per workload)")
    option("--heap", default="6g", help="JVM heap (default: 6g)")
    option("--gc", choices=COLLECTORS, default="parallel", help="collector (default: parallel)")
    option(
        "--gap-gc",
        choices=COLLECTORS,
        default="shenandoah",
        help="collector of checkpoint's gap pass (default: shenandoah)",
    )
    option(
        "--interval",
        type=at_least(10),
        default=1000,
        help="ms between checkpoints; 10 is back to back (default: 1000)",
    )
    option(
        "--jvm",
        action="append",
        default=[],
        metavar="FLAG",
        help="extra JVM flag, written --jvm=FLAG; repeatable",
    )
    args = parser.parse_args()
    if args.workload == "timer-lateness" and args.runs > 1:
        parser.error("timer-lateness is one run; take more samples with --n")
    if args.workload in NEXMARK and not (args.events and args.n):
        parser.error("a Nexmark query needs --events and --n")
    default = WORKLOADS.get(args.workload, Workload(args.n, 1, 1, 0, ""))
    args.n = args.n or default.n
    args.keys = args.keys or default.keys
    args.key_groups = args.key_groups or default.key_groups
    return Options(**vars(args))


def main() -> None:
    """Measures the workload, prints its figures and checks its answer."""
    options = parse_options()
    if not (shutil.which("java") and shutil.which("javac")):
        sys.exit("run.py: java and javac (17 or later) must be on PATH")
    # Unwinding stops the JVM and removes its files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    CACHE.mkdir(parents=True, exist_ok=True)

    if options.workload == "checkpoint":
        figures = checkpoint(options)
    elif options.workload == "startup":
        figures = startup(options)
    else:
        figures = {"gc": options.gc, **tuned(options, options.workload, options.gc)}

    default, ok = WORKLOADS.get(options.workload), None
    if default and (options.n, options.keys) == (default.n, default.keys):
        ok = (figures["outputs"], figures["checksum"]) == (default.outputs, default.checksum)
    line = {
        "engine": f"flink-{VERSION}",
        "workload": options.workload,
        "n": options.n,
        "keys": options.keys,
        "runs": options.runs,
        **figures,
        "checksum_ok": ok,
    }
    print(json.dumps(line))
    if ok is False:
        sys.exit("run.py: the checksum is not the expected one")


if __name__ == "__main__":
    main()
