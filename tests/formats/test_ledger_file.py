"""ledger-file.v1.sql is the ledger file after a scan healed two views, and an undo took one of them back."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.metadata import ds, lineage, upstreams_of

REAL, BROKEN, LINEAGE = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), "upstreamLineage"
HEALED, UNDONE = ds("looker:healed"), ds("looker:undone")


def test_a_file_of_version_1_gives_its_history_its_holds_and_the_original_spelling(gms, streamheal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database:
        database.executescript(Path(__file__).with_name("ledger-file.v1.sql").read_text())
        rows = database.execute("SELECT value FROM ledger WHERE CAST(key AS TEXT) LIKE 'scanned|%'")
        for (value,) in rows:  # DataHub as it was then
            stored = json.loads(value)
            gms.model.write(stored["entity"], LINEAGE, lineage(BROKEN))
            gms.model.entities[stored["entity"]][LINEAGE] = stored["aspect"], stored["system_metadata"]
    (config := tmp_path / "c.yaml").write_text(
        json.dumps({"datahub": {"server": gms.url}, "state_dir": str(tmp_path)})
    )

    def lines(command):
        result = streamheal(*command.split(), "--config", config)
        assert result.exit_code == 0, result.output
        return list(map(json.loads, result.stdout.splitlines()))

    history = [(each["entity"], each["by"]) for each in lines("history --json")]
    assert history == [(HEALED, "scan"), (UNDONE, "scan"), (UNDONE, "undo")]
    assert [each["entity"] for each in lines("undo --list --json")] == [UNDONE]
    assert upstreams_of(gms.model.aspect(HEALED, LINEAGE)) == [REAL]
    lines("undo --all --apply")
    assert upstreams_of(gms.model.aspect(HEALED, LINEAGE)) == [BROKEN]
