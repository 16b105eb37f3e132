"""Writes tests/fixtures/fastparquet.parquet. Install fastparquet first; no test needs it."""

from pathlib import Path

import pandas as pd

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"


def main() -> None:
    times = pd.date_range("2024-03-01 03:00", periods=3, unit="us")
    columns = {
        "wait": pd.to_timedelta(["30h", "-1s", None]),
        "tokyo": times.tz_localize("Asia/Tokyo"),
        "fixed": times.tz_localize("+02:00"),
        "grade": pd.Categorical([1, 5, 3], categories=[1, 5, 3]),
    }
    frame = pd.DataFrame(columns, pd.RangeIndex(2001, 2004, name="year"))
    frame.to_parquet(FIXTURES / "fastparquet.parquet", engine="fastparquet", stats=True)


if __name__ == "__main__":
    main()
