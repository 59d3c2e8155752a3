import errno
from pathlib import Path

from tests.helpers import train_here
from tests.running import (
    outcome,
    rows,
)


def test_a_csv_held_by_a_spreadsheet_loses_no_row_even_across_resumes(tmp_path, monkeypatch, caplog, unbroken):
    def as_on_windows(real, target):
        def held(*arguments, **options):
            if Path(arguments[target]).name == "metrics.csv" and (target or arguments[1:] == ("ab",)):
                raise PermissionError(errno.EACCES, "in use by another process")
            return real(*arguments, **options)

        return held

    train_here(tmp_path, 3)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", as_on_windows(Path.open, 0))
        train_here(tmp_path, 6, workers=1)
        patch.setattr(Path, "replace", as_on_windows(Path.replace, 1))
        train_here(tmp_path, 9)
    assert len(rows(tmp_path / "metrics.csv")) == 3
    assert "held by another program" in caplog.text
    train_here(tmp_path, 12)
    assert outcome(tmp_path) == unbroken
