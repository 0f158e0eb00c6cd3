import shutil
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client

from counterfoil.cli import checkups
from counterfoil.temporal import wire
from tests.support import free_port
from tests.support.postgres import PostgresServer

BINDINGS = """
import os
from counterfoil.connectors import Binding

def make(name, connection):
    return Binding(name, "http", connection=connection)

settings = {"url": "https://crm.example.com", "token": "env:DOCTOR_TOKEN"}
note = make("crm", settings).command("note", "request", key="id", config={"path": "/notes"})
typo = make("typo", {"ulr": "https://crm.example.com"})
unset = make("unset", lambda: {"url": os.environ["DOCTOR_URL"]})
"""


@pytest.fixture(autouse=True)
def sound_sqlite(monkeypatch):
    """`doctor` warns of older versions, which the machine that runs the tests may have."""
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 51, 3))


def findings(program, *args, code=0):
    return {found.pop("check"): found for found in program.json("doctor", *args, code=code)}


def test_a_sound_setup_passes(cli):
    cli("migrate")
    found = findings(cli)
    found.pop("search attributes")
    assert {finding["level"] for finding in found.values()} == {"ok"}
    assert found.keys() >= {"temporal", "store", "integrity", "durability", "tables", "rights"}


@pytest.mark.parametrize(("free", "level", "code"), [(4096, "failed", 1), (5 << 20, "warning", 0)])
def test_a_sqlite_disk_that_is_full_or_nearly_is_reported(alone, monkeypatch, free, level, code):
    alone("migrate")
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert findings(alone, code=code)["space"]["level"] == level


def test_a_missing_store_is_reported_and_not_made(alone):
    found = findings(alone, code=1)
    assert "TEMPORAL_ADDRESS" in found["temporal"]["fix"]
    assert "counterfoil migrate" in found["store"]["fix"]
    assert list(Path().iterdir()) == []


def test_temporal_that_is_down_or_lacks_the_namespace_does_not_hide_the_store(cli, monkeypatch):
    cli("migrate")
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "nowhere")
    assert "namespace create" in findings(cli, code=1)["temporal"]["fix"]
    monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{free_port()}")
    found = findings(cli, code=1)
    assert "cannot be reached" in found["temporal"]["message"]
    assert found["tables"]["level"] == "ok"


def test_missing_search_attributes_come_with_the_command_that_adds_them(cli, monkeypatch):
    cli("migrate")
    monkeypatch.setattr(wire, "STATE_ATTRIBUTE", "NotRegistered")
    monkeypatch.setattr(wire, "COMMAND_ATTRIBUTE", "WorkflowType")
    fix = findings(cli)["search attributes"]["fix"]
    assert fix.endswith("create -n default --name NotRegistered --type KeywordList")
    monkeypatch.setattr(wire, "STATE_ATTRIBUTE", "WorkflowId")
    assert findings(cli, "--strict")["search attributes"]["level"] == "ok"


async def test_an_attribute_of_another_type_is_not_ok(temporal_address, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", temporal_address)
    monkeypatch.setattr(wire, "STATE_ATTRIBUTE", "DoctorMistyped")
    monkeypatch.setattr(wire, "COMMAND_ATTRIBUTE", "WorkflowType")
    kinds = {"DoctorMistyped": IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD}
    await (await Client.connect(temporal_address)).operator_service.add_search_attributes(
        AddSearchAttributesRequest(namespace="default", search_attributes=kinds)
    )
    _, found = await checkups.of_temporal()
    assert found.level == "warning" and "Not a KeywordList: DoctorMistyped" in found.message


def test_a_module_with_no_binding_is_not_passed_as_checked(alone):
    assert findings(alone, "--import", "json", code=1)["bindings"]["level"] == "warning"


@pytest.mark.parametrize(
    ("address", "warned"),
    [("temporal.example.com:7233", True), ("localhost:7233", False), ("[::1]:7233", False)],
)
def test_sqlite_behind_a_remote_temporal_gets_a_loud_warning(alone, monkeypatch, address, warned):
    async def no_connection(converter):
        return None

    monkeypatch.setattr(checkups, "find", no_connection)
    monkeypatch.setenv("TEMPORAL_ADDRESS", address)
    alone("migrate")
    assert ("WARNING sharing: THE STORE IS A SQLITE FILE" in alone("doctor").stdout) is warned


def test_postgres_must_have_its_tables_and_commit_to_disk(alone, postgres_url):
    found = findings(alone, "--store", postgres_url, "--prefix", "fx_", code=1)
    assert found["tables"]["fix"].endswith("--prefix fx_")
    with PostgresServer() as server:
        alone("migrate", "--store", server.url)
        assert findings(alone, "--store", server.url)["durability"]["level"] == "ok"
        lax = sa.make_url(server.url).set(query={"options": "-c synchronous_commit=off"})
        found = findings(alone, "--store", str(lax))
        assert found["durability"]["level"] == "warning"
        assert found["durability"]["message"].startswith("synchronous_commit: off")


def test_bindings_are_checked_with_their_secrets(alone, monkeypatch):
    alone("migrate")
    Path("doctored.py").write_text(BINDINGS)
    found = findings(alone, "--import", "doctored", "--import", "absent", code=1)
    assert "env:DOCTOR_TOKEN is unset" in found["binding crm"]["message"]
    assert "ulr" in found["binding typo"]["message"]
    assert "DOCTOR_URL" in found["binding unset"]["message"]
    assert "no module absent" in found["bindings"]["message"]
    monkeypatch.setenv("DOCTOR_TOKEN", "hunter2")
    said = alone("doctor", "--import", "doctored:note").stdout
    assert "binding crm: Its settings are valid" in said and "hunter2" not in said
