#!/usr/bin/env python3
"""Times the flights example against DuckDB on one thread, over ten years of rows.

    pip install -r benches/files/requirements.txt
    cargo build --release --example flights
    python3 benches/files/compare.py examples/data/departures-2013.csv.gz

Each reads the same CSV file and writes its results to another. They take turns, and the script
fails unless their results are equal.
"""

from __future__ import annotations

import argparse
import gzip
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

FLIGHTS = Path(__file__).resolve().parents[2] / "target/release/examples/flights"
YEARS = 10

# The example drops a flight as late once it has seen one that is two whole hours further on. On
# one thread, DuckDB streams this window in the file's order and sorts nothing.
QUERY = """
COPY (
    SELECT strftime(make_timestamp(hour * 3600000000), '%Y-%m-%dT%H:%M:%SZ') AS window_start,
        origin, count(*) AS flights, sum(delay_min) AS total_delay_min
    FROM (
        SELECT *, max(hour) OVER (ROWS UNBOUNDED PRECEDING) AS latest
        FROM (
            SELECT epoch_us(scheduled) // 3600000000 AS hour, origin, delay_min
            FROM read_csv($rows, auto_detect = false, header = true, delim = ',', columns = {
                scheduled: 'TIMESTAMP', departed: 'VARCHAR', carrier: 'VARCHAR', flight: 'VARCHAR',
                origin: 'VARCHAR', dest: 'VARCHAR', delay_min: 'INTEGER'
            })
        )
    )
    WHERE latest < hour + 2
    GROUP BY hour, origin
) TO $out
"""


def repeat_year(data: Path, rows: Path) -> int:
    """Writes the year's rows again for each later year, and returns how many rows that makes."""
    header, year = gzip.decompress(data.read_bytes()).split(b"\n", 1)
    pieces = re.split(rb"(\d{4})(?=-\d\d-\d\dT)", year)
    with rows.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(YEARS):
            file.write(b"".join(pieces))
            pieces[1::2] = [b"%d" % (int(number) + 1) for number in pieces[1::2]]
    return YEARS * year.count(b"\n")


def time_postroom(flights: Path, rows: Path, out: Path) -> float:
    """Includes the start of the process, and the sync of its output."""
    started = time.perf_counter()
    run = subprocess.run([flights, rows, "--out", out], stderr=subprocess.PIPE, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr.decode())
    return time.perf_counter() - started


def time_duckdb(rows: Path, out: Path) -> float:
    """Includes only the query."""
    with duckdb.connect(config={"threads": 1}) as database:
        started = time.perf_counter()
        database.execute(QUERY, {"rows": str(rows), "out": str(out / "hours.csv")})
        return time.perf_counter() - started


def results(out: Path) -> list[str]:
    return sorted(row for file in out.glob("*.csv") for row in file.read_text().splitlines()[1:])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the path of departures-2013.csv.gz")
    parser.add_argument("--flights", type=Path, default=FLIGHTS, help="the built example")
    parser.add_argument("--runs", type=int, default=11, help="how often to run each")
    args = parser.parse_args()
    if not args.flights.is_file():
        parser.error(f"{args.flights} is missing; run `cargo build --release --example flights`")
    if not args.data.is_file():
        parser.error(f"{args.data} is missing")
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    ours: list[float] = []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory() as work:
        rows = Path(work, "departures.csv")
        count = repeat_year(args.data, rows)
        for _ in range(args.runs):
            our_out, their_out = (Path(tempfile.mkdtemp(dir=work)) for _ in range(2))
            ours.append(time_postroom(args.flights.resolve(), rows, our_out))
            theirs.append(time_duckdb(rows, their_out))
            found = results(our_out)
            if not found or found != results(their_out):
                sys.exit("the results differ")

    print(f"{count:,} rows, {len(found):,} equal results, {args.runs} runs")
    for name, times in [("postroom", ours), (f"DuckDB {duckdb.__version__}", theirs)]:
        median = statistics.median(times)
        print(
            f"{name:14} median {median:.3f} s ({min(times):.3f} to {max(times):.3f}), "
            f"{count / median / 1e6:.1f} million rows a second"
        )
    speed = statistics.median(theirs) / statistics.median(ours)
    best = min(theirs) / min(ours)
    print(f"postroom's speed is {speed:.2f}x DuckDB's by the medians, {best:.2f}x by the best runs")


if __name__ == "__main__":
    main()
