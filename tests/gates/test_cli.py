import asyncio

from counterfoil import AmbiguousOutcome, Breaker, Effects, Limit
from tests.gates.support import HOUR, Bank, Payout
from tests.support.rig import NOW


def test_stats_and_show_say_what_is_held_back_why_and_until_when(alone, sqlite_url, tmp_path):
    bank, store = Bank(), ("--store", sqlite_url)
    bank.error = AmbiguousOutcome()
    payout = bank.command(limit=Limit("bank", rate=50), breaker=Breaker(1, HOUR, HOUR))

    async def fail_once():
        async with Effects(sqlite_url) as effects:
            await effects.run_many(payout, [Payout("a")], wait=NOW, return_exceptions=True)

    asyncio.run(fail_once())
    paused = alone("pause", "bank", "--by", "ops", "--reason", "wrong \x1b[2Jrates", *store)
    assert "counterfoil resume bank" in paused.stdout and not paused.stderr

    gates = {line["kind"]: line for line in alone.json("stats", *store) if "kind" in line}
    assert gates["breaker"]["state"] == "open" and gates["breaker"]["until"]
    assert (gates["pause"]["by"], gates["limit"]["settings"]) == ("ops", "50 in 1 s")
    stats = alone("stats", *store).output
    assert "the breaker of bank is open" in stats and "\x1b" not in stats
    for id, code in (("payout:a", 0), ("payout:waiting", 1)):
        shown = alone("show", id, *store, code=code).output
        assert "the breaker of bank is open" in shown and "until it is resumed" in shown

    doctor = alone("doctor", *store, code=(0, 1)).output
    assert "bank is paused" in doctor and "The breaker of bank is open" in doctor

    copy, file = ("--store", f"sqlite:///{tmp_path}/copy.db"), tmp_path / "export.jsonl"
    file.write_text(alone("export", *store).stdout)
    alone("migrate", *copy)
    alone("import", str(file), *copy)
    assert "bank is paused" in alone("stats", *copy).output

    assert "is resumed" in alone("resume", "bank", *store).stdout
    assert "held back" not in alone("show", "payout:a", *store).output
    assert "Did you mean payout?" in alone("pause", "payuot", *store).stderr
    assert "Still paused: payuot" in alone("resume", "payout", *store).stderr
    assert "takes no id" in alone("pause", "payout:a", *store, code=2).output
