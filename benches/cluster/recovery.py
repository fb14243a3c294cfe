#!/usr/bin/env python3
"""Times a cluster's recovery from a kill and from a freeze. Give it the path of `flights_cluster`."""

import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 3


class Cluster:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.processes = [self.start(index) for index in range(3)]

    def start(self, index: int) -> subprocess.Popen[bytes]:
        args = "--out out --checkpoints checkpoints --rate 100 --processes 3 --base-port 2301"
        command = [
            str(Path(sys.argv[1]).resolve()),
            *args.split(),
            "--process",
            str(index),
        ]
        with open(self.folder / f"log-{index}", "w") as log:
            return subprocess.Popen(command, cwd=self.folder, stderr=log)

    def has_noticed(self, index: int) -> bool:
        return "rejoin" in (self.folder / f"log-{index}").read_text()

    def writers(self, files: str = "part-*") -> set[str]:
        """The tokens in the files' names, by which new output differs from what a restore commits."""
        return {
            file.name.split("-")[2][:16] for file in (self.folder / "out").glob(files)
        }


def wait_until(is_done: Callable[[], object]) -> float:
    deadline = time.monotonic() + 60
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit("The cluster did not recover within a minute")
        time.sleep(0.005)
    return time.monotonic()


def measure(fault: signal.Signals, victim: int) -> tuple[float, float]:
    """Returns the seconds until the others have noticed, and until there is new output."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        try:
            wait_until(cluster.writers)
            began = time.monotonic()
            cluster.processes[victim].send_signal(fault)
            others = [index for index in range(3) if index != victim]
            noticed = wait_until(lambda: all(map(cluster.has_noticed, others)))
            old = cluster.writers("*part-*")
            if fault == signal.SIGKILL:
                cluster.processes[victim].wait()
                cluster.processes[victim] = cluster.start(victim)
            else:
                cluster.processes[victim].send_signal(signal.SIGCONT)
            return noticed - began, wait_until(lambda: cluster.writers() - old) - began
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()


for fault in (signal.SIGKILL, signal.SIGSTOP):
    for victim in (0, 2):
        noticed, output = zip(*(measure(fault, victim) for _ in range(RUNS)))
        print(
            f"{fault.name} to process {victim}: noticed after {statistics.median(noticed):.3f} s, "
            f"new output after {statistics.median(output):.2f} s ({min(output):.2f} to {max(output):.2f})"
        )
