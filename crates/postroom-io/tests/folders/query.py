"""Prints the rows of a DuckDB query as JSON."""

import json
import sys

import duckdb


def main(query: str) -> None:
    duckdb.execute("SET TimeZone = 'UTC'")
    json.dump(duckdb.execute(query).fetchall(), sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
