"""The types as users see them. With --strict, an ignore that is not needed is an error too."""

import subprocess
import sys

PROGRAM = """
from datetime import timedelta
from typing import assert_type

from temporalio import workflow

from counterfoil import command, execute, execute_detailed, execute_many
from counterfoil import misspelt  # type: ignore[attr-defined]

@command("a", key="order")
async def charge(order: str, cents: int) -> float:
    return 1.0

@charge.lookup
async def find(order: str, cents: int) -> float:
    return 1.0

@command("b", key="order")
def email(order: str) -> bool:
    return True

class Shop:
    @command("c", key="order")
    async def ship(self, order: str) -> int:
        return 1

async def run() -> None:
    wait = timedelta(seconds=1)
    assert_type(await charge("a", 1), float)
    assert_type(await Shop().ship("a"), int)
    assert_type(await execute(charge, "a", 1, timeout=wait, task_queue="q"), float)
    assert_type(await execute(email, "a", local=True), bool)
    assert_type(await execute(Shop.ship, "a"), int)
    assert_type((await execute_detailed(email, "a")).output, bool)
    assert_type(await execute_many(email, ["a"]), list[bool])
    assert_type(await execute_many(Shop.ship, ["a"], return_exceptions=True), list[int | Exception])
    assert_type(await workflow.execute_activity(email, "a", start_to_close_timeout=wait), bool)
    shipped = await workflow.execute_activity_method(Shop.ship, "a", start_to_close_timeout=wait)
    assert_type(shipped, int)
    await charge("a", "1")  # type: ignore[arg-type]
    await execute(charge, "a", "1")  # type: ignore
    await execute(email, 1)  # type: ignore
    await execute(email, "a", task_que="q")  # type: ignore
"""


def test_parameter_and_return_types_survive(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    check = [sys.executable, "-m", "mypy", "--strict", str(tmp_path / "program.py")]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
