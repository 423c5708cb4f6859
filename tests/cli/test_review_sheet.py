from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from tests.cli.program import app


def test_a_sheet_is_replaced_until_someone_changes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"x": range(100), "y": [1] + [0] * 99}).write_csv("d.csv")

    def audit(size):
        result = CliRunner().invoke(app, f"audit d.csv --target y -o out --review-size {size}")
        assert result.exit_code == 0, result.output
        sheets = sorted(Path("out").glob("review_sample*"))
        return [pl.read_csv(sheet).height for sheet in sheets], result.output

    audit(5)
    assert audit(6)[0] == [6]
    sheet = Path("out/review_sample.csv")
    pl.read_csv(sheet).with_columns(finding=pl.lit("confirmed")).write_csv(sheet)
    filled = sheet.read_bytes()
    assert "review_sample_2.csv" in audit(7)[1]
    assert audit(8)[0] == [6, 8]
    assert sheet.read_bytes() == filled
