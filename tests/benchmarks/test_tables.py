import doc_tables
from measure_all import measure

SCRIPT = """
import pathlib, sys
TABLES = {"first": 1, "second": 2}  # to publish
if __name__ == "__main__":
    here = pathlib.Path(__file__).parent
    with (here / "log").open("a") as log:
        print(sys.argv[1], file=log)
    sys.exit(sys.argv[1] == "second" and (here / "broken").exists())
"""


def test_measuring_resumes_with_the_tables_that_were_not_finished(tmp_path):
    (tmp_path / "speed.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("raise SystemExit(1)")
    (tmp_path / "broken").touch()
    assert measure(tmp_path, tmp_path / "finished") == ["speed.py second"]
    (tmp_path / "broken").unlink()
    assert measure(tmp_path, tmp_path / "finished") == []
    assert (tmp_path / "log").read_text().split() == ["first", "second", "second"]


def test_a_table_replaces_its_own_section_and_keeps_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(doc_tables, "RESULTS", tmp_path)
    doc_tables.publish("page.md", "a", [{"x": 1}], "Old.")
    doc_tables.publish("page.md", "b", [{"y": 2}])
    doc_tables.publish("page.md", "a", [{"x": 3}], "New.")
    assert (tmp_path / "page.md").read_text() == (
        "# page\n\n## a\n\nNew.\n\n| x |\n| --- |\n| 3 |\n\n## b\n\n| y |\n| --- |\n| 2 |\n"
    )
