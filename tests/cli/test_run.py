import asyncio
import contextlib
import os
import pty
import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowExecutionStatus

from counterfoil.runner import sending, spool, workflow
from counterfoil.temporal.workflow import budget
from tests.cli.program import CHARGE, SHOP, counts, ledger, orders, written
from tests.support import eventually


def test_a_second_run_sends_nothing(cli, store_url, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ITEMS", 4)
    cards = {f"A{n}": "good" for n in range(10)}
    assert cli.charge("--store", store_url, **cards) == counts(sent=10)
    assert cli.charge("--store", store_url, **cards, B="good") == counts(sent=1, recorded=10)
    assert written() == [*cards, "B"]


def test_quick_slices_grow_and_their_reasons_are_cut_only_to_fit(cli, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ITEMS", 2)
    monkeypatch.setattr(sending, "_QUICK_RATE", 0)
    sizes, report = [], sending.Sender._report
    monkeypatch.setattr(sending.Sender, "_report", lambda *a: sizes.append(len(a[1])) or report(*a))
    rows = orders(**{f"A{n}": "declined" + "x" * 300 if n == 20 else "good" for n in range(37)})

    assert "x" * 200 in cli.json("run", CHARGE, "-", stdin=rows, code=1)[20]["reason"]
    assert sizes == [2, 16, 16, 2, 1]
    assert len(written()) == len(set(written())) == 36

    monkeypatch.setattr(workflow, "_RESULT_BYTES", 200)
    assert len(cli.json("run", CHARGE, "-", stdin=rows, code=1)[20]["reason"]) == 101


def test_rows_that_did_not_succeed_are_listed_with_their_next_step(cli):
    rows = orders(A="good", B="busy", C="lost", D="declined [red]\x1b[2J") + orders(A="good")
    result = cli("run", CHARGE, "-", stdin=rows, code=1)
    assert "charge:B (line 2) parked: FAILED_RETRYABLE" in result.stdout
    assert f"counterfoil retry charge:B --import {CHARGE}\n" in result.stdout
    assert f"counterfoil resolve charge:C --import {CHARGE} --happened" in result.stdout
    assert "declined [red]\\x1b[2J" in result.stdout
    assert result.stdout.endswith("sent      1\nrecorded  1\nfailed    1\nparked    2\n")

    changed = orders(A="other", C="lost")
    conflict, parked, _ = cli.json("run", CHARGE, "-", stdin=changed, code=1)
    assert (conflict["result"], parked["result"]) == ("failed", "parked")
    assert "differs in card" in conflict["reason"]
    assert written() == ["A", "C"]


def test_a_sync_command_of_several_arguments_gets_typed_values(cli):
    cli("run", f"{SHOP}:credit", "-", stdin="account,day,cents\n007,2031-05-17,5\n")
    assert ledger() == [
        {"id": "credit:007:2031-05-17", "args": ["007", "datetime.date(2031, 5, 17)", 5, "none"]}
    ]


def test_a_codec_guards_the_store_and_reads_it_back(cli, monkeypatch):
    row = '{"ref": "a", "at": "2031-05-17T09:00:00+02:00", "price": 19.90}'
    cli("run", f"{SHOP}:book", "-", "--converter", f"{SHOP}:Reversing", stdin=row)
    assert ledger() == [
        {"id": "book:a", "at": "2031-05-17T09:00:00+02:00", "price": "Decimal('19.90')"}
    ]
    with contextlib.closing(sqlite3.connect(".counterfoil/effects.db")) as db:
        assert "2031-05-17" not in "".join(db.iterdump())
    assert "payload codec" in cli.json("show", "book:a")[0]["output"]
    monkeypatch.setenv("COUNTERFOIL_CONVERTER", f"{SHOP}:Reversing")
    assert cli.json("show", "book:a")[0]["output"] == "2031-05-17T09:00:00+02:00"


async def test_a_bound_operation_is_run_like_any_command(cli):
    received = []

    async def serve(reader, writer):
        received.append((await reader.readuntil(b"}")).decode())
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        Path("cli_hooks.py").write_text(
            "from counterfoil.connectors import Binding\n"
            f"hooks = Binding('hooks', 'http', connection={{'url': {url!r}}})\n"
            "post = hooks.command('post', 'request', key='id', config={'path': '/orders'})\n"
        )
        for _ in range(2):
            await asyncio.to_thread(cli, "run", "cli_hooks.py:post", "-", stdin="id\n007\n")
    assert len(received) == 1 and received[0].startswith("POST /orders") and '"007"' in received[0]


async def start_and_hold_in_mid_call(cli, *options):
    Path("in.jsonl").write_text(orders(A="good", B="slow", C="good", D="good"))
    child = cli.start("run", CHARGE, "in.jsonl", "--concurrency", "1", *options)
    await eventually(lambda: "B" in written() or child.poll() is not None, timeout=150)
    return child


async def test_ctrl_c_lets_the_call_in_flight_end_and_leaves_no_workflow(cli, temporal_address):
    child = await start_and_hold_in_mid_call(cli)
    child.send_signal(signal.SIGINT)
    assert any("Stopping" in line for line in iter(child.stderr.readline, ""))
    Path("go").touch()
    out, err = child.communicate(timeout=100)
    assert (child.returncode, err) == (130, "Interrupted.\n")
    assert written() == ["A", "B"]
    assert "sent         2" in out and "not reached  2" in out

    [record] = await asyncio.to_thread(cli.json, "show", "charge:B")
    handle = (await Client.connect(temporal_address)).get_workflow_handle(record["workflow_id"])
    assert (await handle.describe()).status is WorkflowExecutionStatus.TERMINATED
    again = await asyncio.to_thread(cli.charge, A="good", B="slow", C="good")
    assert again == counts(sent=1, recorded=2)
    assert written() == ["A", "B", "C"]


async def test_after_a_kill_the_old_rows_are_out_of_every_workers_reach(cli, temporal_address):
    child = await start_and_hold_in_mid_call(cli, "--timeout", "4s")
    child.kill()
    again = await asyncio.to_thread(cli.charge, code=3, A="good", B="slow", C="good")
    assert again == counts(sent=1, recorded=1, parked=1)
    assert written() == ["A", "B", "C"]

    client, queues = await Client.connect(temporal_address), set()
    for order in "AC":
        [record] = await asyncio.to_thread(cli.json, "show", f"charge:{order}")
        described = await client.get_workflow_handle(record["workflow_id"]).describe()
        queues.add((record["task_queue"], described.task_queue))
    (stable, old), (same, new) = queues
    assert stable == same and len({stable, old, new}) == 3


def test_a_terminal_gets_a_progress_bar(cli):
    Path("in.jsonl").write_text(orders(A="good"))
    ours, theirs = pty.openpty()
    child = cli.start("run", CHARGE, "in.jsonl", stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while block := terminal.read(4096):
            shown += block
    assert b"Sending" in shown and b"1/1" in shown
    assert "\x1b" not in child.communicate()[0]


def test_a_closed_pipe_ends_the_program_quietly(alone):
    Path("in.jsonl").write_text(orders(A="good"))
    ours, theirs = os.pipe()
    os.close(ours)
    child = alone.start("run", CHARGE, "in.jsonl", "--dry-run", "--json", stdout=theirs)
    os.close(theirs)
    assert (child.communicate()[1], child.returncode) == ("", 141)


def test_help_loads_neither_temporal_nor_sqlalchemy():
    argv = [sys.executable, "-X", "importtime", "-m", "counterfoil", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "resolve" in done.stdout and "counterfoil.cli.options" in done.stderr
    assert "temporalio" not in done.stderr and "sqlalchemy" not in done.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["shop", "-"], "is not MODULE:NAME"),
        (["no_such.module:x", "-"], "There is no module no_such.module"),
        ([f"{SHOP}:chrage", "-"], "Did you mean charge?"),
        ([f"{SHOP}:write", "-"], "is not a command"),
        ([f"{SHOP}:Mailer.send", "-"], "is a method"),
        ([CHARGE, "missing.csv"], "Cannot read missing.csv"),
        ([CHARGE, "-", "--store", "mysql://x/y"], "cannot be kept in mysql"),
        ([CHARGE, "-", "--store", ""], "--store is empty"),
        ([CHARGE, "-", "--converter", f"{SHOP}:mailer"], "neither a DataConverter"),
    ],
)
def test_bad_usage_is_one_line(alone, args, message):
    [line] = alone("run", *args, stdin=orders(A="good"), code=2).stderr.splitlines()
    assert message in line


def test_a_temporal_that_is_down_is_one_line(alone, sqlite_url, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{closed.getsockname()[1]}")
        result = alone("run", CHARGE, "-", "--store", sqlite_url, stdin=orders(A="good"), code=1)
    [line] = result.stderr.splitlines()
    assert "cannot be reached" in line and written() == []


def test_outputs_that_fill_a_history_go_on_in_another_workflow(cli, monkeypatch):
    monkeypatch.setattr(budget, "MAX_HISTORY_BYTES", 1_000_000)
    *_, last = cli.json("run", f"{SHOP}:export", "-", stdin="name\na\nb\nc\nd\ne\n")
    assert last["summary"] == counts(sent=5)
    assert len(ledger()) == 5
