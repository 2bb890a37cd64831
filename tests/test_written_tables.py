import csv

import pytest

import lsfm
from lsfm.io.tables import csv_bytes
from lsfm.pipeline.outcome import Outcome


@pytest.mark.parametrize("text", ["=1+1", "a;=1+1", "a\t@b", "a\n-b", 'a;"=1'])
def test_no_cell_is_a_formula_whatever_the_list_separator(tmp_path, text):
    content = csv_bytes([{"id": text, "note": text}])
    for mark in ",;\t":
        rows = csv.reader(content.decode().splitlines(), delimiter=mark)
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    (tmp_path / "t.csv").write_bytes(content)
    assert lsfm.read_metadata(tmp_path / "t.csv").key_of(text) is not None


def test_other_text_stays_as_it_is_in_plain_utf_8():
    assert csv_bytes([{"id": "a; b", "x": -1.5}]) == b"id,x\r\na; b,-1.5\r\n"
    assert csv_bytes([{"id": "Zoë"}]) == "id\r\nZoë\r\n".encode()


def test_a_users_columns_keep_their_digits_and_do_not_clash_with_ours():
    row = Outcome("a", metadata={"subject": 12345678.0, "status": "patient"}).row()
    written = next(csv.DictReader(csv_bytes([row]).decode().splitlines()))
    assert [written[c] for c in ("status", "metadata_status", "subject")] == [
        "ok",
        "patient",
        "12345678",
    ]
