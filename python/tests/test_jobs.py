import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

import onefold


@pytest.fixture
def coffee_shop(root):
    return (
        shutil.copytree(root / "examples/coffee-shop", Path("shop"), ignore=shutil.ignore_patterns("out")) / "job.yaml"
    )


def job_of(text):
    Path("-job.yaml").write_text(text)
    return "-job.yaml"


def test_a_run_accounts_for_its_rows(coffee_shop):
    summary = onefold.run(coffee_shop, threads=1, memory="1GiB", report="run.html")
    [dedupe] = [step for step in summary.steps if step.step == "dedupe"]
    assert (dedupe.table, dedupe.rows_in, dedupe.removed, dedupe.rows_out) == ("sales", 31, 1, 30)
    assert (summary.usage["threads"], summary.usage["memory_budget_bytes"]) == (1, 1 << 30)
    assert all(Path(output.path).exists() for output in summary.outputs)
    assert "<html" in Path("run.html").read_text()
    for shown in (repr(summary), summary._repr_html_()):
        assert "Wrote shop/out/sales.csv (30 rows)" in shown
        assert summary.notes[0] in shown


def test_only_and_scratch_choose_what_is_written_and_where():
    Path("a.csv").write_text("n\n1\n")
    job = job_of("tables: { first: { read: a.csv, write: b.csv }, second: { from: first, write: c.csv } }")
    summary = onefold.run(job, only="second", scratch="trial")
    assert [output.tables for output in summary.outputs] == [["second"]]
    assert [path.as_posix() for path in Path().rglob("*[bc].csv")] == ["trial/0-c.csv"]


def printed_by_a_fresh_interpreter(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()


def test_polars_waits_for_a_frame_and_pandas_for_one_of_its_own():
    Path("a.csv").write_text("n\n1\n")
    job = job_of('tables: { t: { read: "${SOURCE}", write: b.csv } }')
    code = f"""
import onefold, sys
repr(onefold.run({job!r}, dict(SOURCE="a.csv")))
print([name for name in ("polars", "pandas", "pyarrow", "numpy") if name in sys.modules])
print(onefold.read("b.csv").rows(), "pandas" in sys.modules)
"""
    assert printed_by_a_fresh_interpreter(code) == ["[]", "[(1,)] False"]


def test_a_job_runs_while_polars_is_half_imported():
    Path("a.csv").write_text("n\n1\n")
    job = job_of('tables: { t: { read: "${SOURCE}", write: b.csv } }')
    code = f"""
import onefold, sys, types
sys.modules["polars"] = types.ModuleType("polars")
print(onefold.run({job!r}, dict(SOURCE="a.csv")).outputs[0])
"""
    assert printed_by_a_fresh_interpreter(code) == ["Wrote b.csv (1 row)"]


def test_a_preview_gives_every_row_and_its_notes_and_writes_nothing(coffee_shop, kind, caplog):
    sales = onefold.preview(coffee_shop, "sales", into=kind)
    assert (type(sales), len(sales)) == (kind, 30)
    assert isinstance(sales["total_amount"][0], Decimal)
    assert any(note.startswith("customers, fill_nulls") for note in caplog.messages)
    assert len(onefold.preview(coffee_shop, "sales", rows=3)) == 3
    assert not Path("shop/out").exists()


def test_variables_may_be_frames_and_are_taken_as_they_are(kind):
    job = job_of("""
        tables:
          orders:
            read: ${ORDERS}
            steps: [{ filter: "n > ${LEAST}" }, { fill_nulls: { columns: note, value: "${NOTE}" } }]
    """)
    orders = kind({"n": [1, 2], "note": ["first", None]})
    result = onefold.preview(job, "orders", {"ORDERS": orders, "LEAST": 1, "NOTE": "${HOME}"})
    assert (type(result), list(result["note"])) == (kind, ["${HOME}"])
    with pytest.raises(onefold.DataError, match="the frame `ORDERS` row 2"):
        onefold.run(
            job_of('tables: { t: { read: "${ORDERS}", steps: [parse_money: n], write: t.csv } }'),
            {"ORDERS": kind({"n": ["1", "lots"]})},
        )


def test_a_table_written_to_standard_output_is_printed(capsys):
    Path("a.csv").write_text("n\n1\n")
    summary = onefold.run(job_of('tables: { t: { read: a.csv, write: "-" } }'))
    assert (capsys.readouterr().out, summary.outputs[0].rows) == ("n\n1\n", 1)


def test_a_mistake_in_a_job_file_shows_its_line(monkeypatch):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    with pytest.raises(onefold.JobError, match=r"^there is no option `raed`\n +--> -job.yaml:2:8\n2 \|   t: \{ raed"):
        onefold.run(job_of("tables:\n  t: { raed: a.csv }"))
