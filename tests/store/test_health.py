import sqlite3

import pytest

from counterfoil.store import SqlStore
from counterfoil.store.admin.health import examine

LEVELS = {
    "failed": ["3.34.1"],
    "warning": ["3.35.0", "3.44.5", "3.45.3", "3.49.9", "3.50.6", "3.51.2"],
    "ok": ["3.44.6", "3.50.7", "3.51.3", "3.53.0"],
}


@pytest.mark.parametrize(
    ("version", "level"), [(version, level) for level in LEVELS for version in LEVELS[level]]
)
def test_doctor_reports_a_sqlite_that_is_too_old(sqlite_url, monkeypatch, version, level):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    [finding] = [f for f in examine(SqlStore(sqlite_url)) if f.check == "sqlite"]
    assert finding.level == level
    assert ("RETURNING" if level == "failed" else "WAL-reset") in finding.message
