import pytest

from mario_ppo.errors import InputError
from mario_ppo.runs.table import Table, open_tables, read_rows

COLUMNS = ["update", "value"]


def opened(path, update):
    open_tables([table := Table(path, COLUMNS, update, [])])
    return table


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    table = opened(tmp_path / "t.csv", 0)
    table.append({"update": 1, "value": value} for value in ("=1+1", 'a,"b"', -1.5, None))
    table.flush()
    assert [row["value"] for row in read_rows(table.path)] == ["'=1+1", 'a,"b"', "-1.5", ""]


@pytest.mark.parametrize(
    "content",
    [
        "update,value\n1,0.5\n2,1.5\n3,2.5\n4",
        '\ufeffupdate,value\r\n"1","0.5"\r\n,\r\n2,1.5',
        "update,value\n1,0.5\n2,1.5\n\0\0\0",
    ],
    ids=["ahead and torn", "saved by a spreadsheet", "after a power cut"],
)
def test_resuming_keeps_exactly_the_rows_up_to_the_checkpoint(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    opened(tmp_path / "t.csv", 2)
    assert (tmp_path / "t.csv").read_text() == "update,value\n1,0.5\n2,1.5\n"


def test_a_column_added_since_the_run_began_is_blank_in_old_rows(tmp_path):
    (tmp_path / "t.csv").write_text("update,old\n1,5\n")
    opened(tmp_path / "t.csv", 1)
    assert list(read_rows(tmp_path / "t.csv")) == [{"update": "1", "value": "", "old": "5"}]


def test_a_row_torn_by_a_full_disk_is_written_whole_once_there_is_room(tmp_path):
    resource = pytest.importorskip("resource")
    table = opened(tmp_path / "t.csv", 0)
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
    assert sorted(path.name for path in tmp_path.iterdir()) == ["history", "t.csv"]


def test_rows_made_after_the_checkpoint_go_without_a_word(tmp_path, caplog):
    table = opened(tmp_path / "t.csv", 0)
    table.append({"update": update, "value": 7} for update in (1, 2, 3))
    table.flush()
    opened(table.path, 1)
    assert (table.path.read_text(), caplog.text) == ("update,value\n1,7\n", "")


@pytest.mark.parametrize("deleted", ["path", "history"])
def test_either_file_comes_back_from_the_other(tmp_path, deleted):
    table = opened(tmp_path / "t.csv", 0)
    for update in 1, 2:
        getattr(table, deleted).unlink()
        table.append([{"update": update, "value": 7}])
        table.flush()
    assert table.path.read_text() == table.history.read_text() == "update,value\n1,7\n2,7\n"


def test_a_save_that_is_under_way_is_kept_whole(tmp_path):
    table = opened(tmp_path / "t.csv", 0)
    with table.path.open("w") as saving:
        table.append([{"update": 1, "value": 7}])
        table.flush()
        saving.write("mine")
    assert ((tmp_path / "t.kept-1.csv").read_text(), table.path.read_text()) == ("mine", "update,value\n1,7\n")


def test_a_damaged_history_is_refused_with_a_remedy_that_works(tmp_path):
    table = opened(tmp_path / "t.csv", 0)
    table.append([{"update": 1, "value": 7}])
    table.flush()
    table.history.write_text("update,value\nx,7\n")
    with pytest.raises(InputError, match=r"line 2 has 'x' for update: delete it"):
        opened(table.path, 1)
    table.history.unlink()
    assert list(read_rows(opened(table.path, 1).path)) == [{"update": "1", "value": "7"}]


def test_a_stray_nul_is_not_taken_for_a_power_cut(tmp_path):
    (tmp_path / "t.csv").write_text("update,value\n1\0,5\n2,6\n")
    with pytest.raises(InputError, match="line 2 has"):
        opened(tmp_path / "t.csv", 2)
