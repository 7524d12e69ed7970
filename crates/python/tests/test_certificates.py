"""The engine, the ledger and the workload generator."""

import io
import json
import pathlib
import re
import subprocess
import sys

import numpy
import pandas
import pytest
import quorate

CHECKOUT = pathlib.Path(__file__).parents[3]


def verdicts(lines):
    return [line["verdict"] for line in lines]


def test_every_form_gives_the_same_lines(workload, tmp_path):
    (draft,) = workload.set_dicts()
    dicts = workload.certificates()
    texts = [json.dumps(certificate).encode() for certificate in dicts]
    path = tmp_path / "certificates.jsonl"
    path.write_bytes(b"\n".join(texts))
    (tmp_path / "set.json").write_text(json.dumps(draft))

    lines = quorate.verify(workload.sets(), workload.archive())
    assert verdicts(lines) == ["final"] * 9
    for sets in (draft, [draft], json.dumps(draft).encode(), tmp_path / "set.json", [str(tmp_path / "set.json")]):
        assert quorate.verify(sets, dicts) == lines
    raw = [{**certificate, "signature": bytes.fromhex(certificate["signature"][2:])} for certificate in dicts]
    raw[0]["epoch"] = numpy.int64(0)
    forms = [path, str(path), [path], path.read_bytes(), bytearray(path.read_bytes()), texts, iter(dicts), raw]
    for certificates in [*forms, io.BytesIO(workload.archive()), io.StringIO(path.read_text())]:
        assert quorate.verify(workload.sets(), certificates) == lines
    assert verdicts(quorate.verify(draft, dicts[0], stateless=True)) == ["certified"]
    assert quorate.verify(draft, []) == []
    assert pandas.DataFrame(lines).groupby("kind").size().to_dict() == {"commit": 3, "lock": 3, "result": 3}


def test_each_bad_item_of_a_list_gets_one_line(workload):
    good = workload.certificates()[0]
    bad = [{}, b"", b"\xff\x00", b"{}\n{}", workload.set_dicts()[0]]
    lines = quorate.verify(workload.sets(), [*bad, good], stateless=True)
    assert verdicts(lines) == ["invalid"] * 5 + ["certified"]
    assert lines[1]["detail"].startswith("certificates[1]: ")


def test_a_late_certificate_settles_one_of_an_earlier_batch(workload):
    commit, lock = workload.certificates()[:2]
    lines = quorate.verify(workload.sets(), [commit, *[b""] * 8192, lock])
    assert (len(lines), lines[0]["verdict"], lines[-1]["seq"]) == (8194, "final", 8193)


def test_errors_name_their_cause(workload, tmp_path):
    sets = workload.sets()
    with pytest.raises(FileNotFoundError) as missing:
        quorate.verify(sets, tmp_path / "missing")
    assert missing.value.filename == str(tmp_path / "missing")
    with pytest.raises(quorate.FormatError, match="cut short"):
        quorate.verify(sets, workload.archive()[:-20])
    with pytest.raises(TypeError, match=r"certificates\[0\] must be"):
        quorate.verify(sets, [7])
    with pytest.raises(ValueError, match="at least one"):
        quorate.load_sets([])
    (draft,) = workload.set_dicts()
    draft["validators"][3]["pop"] = draft["validators"][4]["pop"]
    with pytest.raises(quorate.SetError, match=r"sets\[0\].*3"):
        quorate.load_sets([draft])


def test_a_compiled_set_is_trusted_only_from_a_file(tmp_path):
    options = ["--binary", "--validators", "4", "--certificates", "3", "--to", tmp_path]
    subprocess.run([sys.executable, "-m", "quorate", "generate", *options], check=True)
    assert quorate.load_sets(tmp_path / "set-0.bin").describe()[0]["validators"] == 4
    with pytest.raises(quorate.SetError, match="pop|proof"):
        quorate.load_sets((tmp_path / "set-0.bin").read_bytes())


def test_a_stored_ledger_goes_on_between_calls_and_runs(workload, tmp_path):
    commit, lock, result = workload.certificates()[:3]
    with quorate.Ledger(workload.sets(), tmp_path, engine=quorate.Engine(threads=1)) as ledger:
        reader = quorate.Ledger(directory=tmp_path, read_only=True)
        assert verdicts(ledger.verify(commit)) == ["pending"]
        cursor = ledger.cursor
        assert verdicts(ledger.verify(lock)) == ["final"]
        assert ("commit", "pending") in [(change["kind"], change.get("was")) for change in ledger.feed(cursor)]
        assert ledger.feed(limit=2) == reader.feed()[:2]
        with pytest.raises(quorate.LedgerError, match="in use"):
            quorate.Ledger(directory=tmp_path)
    with pytest.raises(quorate.LedgerError, match="closed"):
        ledger.verify(result)
    assert reader.task(commit["task"])["status"] == "assigned"
    assert verdicts(quorate.Ledger(directory=tmp_path).verify(result)) == ["final"]
    assert reader.is_final_output(commit["task"], b"output")
    assert not reader.is_final_output(commit["task"], b"another")


def test_a_ledger_takes_a_later_set():
    workload = quorate.Workload(validators=4, certificates=7, epochs=2, scheme="min-sig")
    first, second = workload.set_dicts()
    ledger = quorate.Ledger(first)
    assert "unknown" in verdicts(ledger.verify(workload.archive()))
    ledger.add_sets(second)
    assert verdicts(ledger.verify(workload.archive())) == ["final"] * 7


def test_a_workload_is_seeded_and_can_be_varied(workload):
    assert quorate.Workload(validators=8, certificates=9).archive() == workload.archive()
    assert quorate.Workload(weights=[5, 7, 9], churn=0.1).sets().describe()[0]["total_weight"] == 21
    forged = workload.vary(invalid=1.0, certificates=2)
    assert verdicts(quorate.verify(workload.sets(), forged.archive())) == ["invalid"] * 2
    with pytest.raises(ValueError, match="relays"):
        workload.vary(relays=15)
    with pytest.raises(TypeError, match="validators"):
        workload.vary(validators=9)


def test_the_manuals_examples_run(tmp_path):
    pages = "".join((CHECKOUT / page).read_text() for page in ("README.md", "docs/python.md"))
    blocks = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert blocks
    (tmp_path / "datasets").symlink_to(CHECKOUT / "datasets")
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)
