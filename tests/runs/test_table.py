import pytest

from mario_ppo.runs.table import Table, read_rows

COLUMNS = ["update", "value"]


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    table = Table(tmp_path / "t.csv", COLUMNS, 0, [])
    table.append({"update": 1, "value": value} for value in ("=1+1", 'a,"b"', -1.5, None))
    table.flush()
    assert [row["value"] for row in read_rows(table.path)] == ["'=1+1", 'a,"b"', "-1.5", ""]


@pytest.mark.parametrize(
    "content",
    [
        "update,value\n1,0.5\n2,1.5\n3,2.5\n4",
        "\ufeffupdate;value\r\n1;0,5\r\n2;1,5\r\n",
        "update,value\n1,0.5\n2,1.5\n\0\0\0",
    ],
    ids=["ahead and torn", "saved by a spreadsheet", "after a power cut"],
)
def test_resuming_keeps_exactly_the_rows_up_to_the_checkpoint(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    Table(tmp_path / "t.csv", COLUMNS, 2, [])
    assert (tmp_path / "t.csv").read_text() == "update,value\n1,0.5\n2,1.5\n"


def test_a_column_added_since_the_run_began_is_blank_in_old_rows(tmp_path):
    (tmp_path / "t.csv").write_text("update,old\n1,5\n")
    Table(tmp_path / "t.csv", COLUMNS, 1, [])
    assert list(read_rows(tmp_path / "t.csv")) == [{"update": "1", "value": "", "old": "5"}]


def test_a_row_torn_by_a_full_disk_is_written_whole_once_there_is_room(tmp_path):
    resource = pytest.importorskip("resource")
    table = Table(tmp_path / "t.csv", COLUMNS, 0, [])
    table.append([{"update": 1, "value": 123456}])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (table.path.stat().st_size + 4, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            table.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    table.flush()
    assert table.path.read_text() == "update,value\n1,123456\n"
