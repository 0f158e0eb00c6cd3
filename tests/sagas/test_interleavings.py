"""Several sagas for one order, interleaved at every update of the store, from fixed seeds."""

import asyncio
import contextlib
import random
from functools import partial

from counterfoil import CommandFailed, CommandUndone, State, TerminalFailure, command
from counterfoil.core import decisions
from counterfoil.core.admission import Caller
from counterfoil.core.record import Applied, Moment
from counterfoil.core.undo_state import Held, InSaga
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import Job
from counterfoil.sagas import rules
from counterfoil.sagas.undoer import Undoer
from counterfoil.store import rows


class ShuffledStore:
    """Keeps rows in memory, and lets other tasks run for a while around each update."""

    keeps_history = True

    def __init__(self, dice):
        self.rows, self.now, self._dice = {}, 1000.0, dice

    async def pause(self, most=6):
        for _ in range(self._dice.randrange(most)):
            await asyncio.sleep(0)

    def get(self, command_id):
        return rows.from_row(self.rows[command_id]) if command_id in self.rows else None

    async def update(self, command_id, rule, known=None):
        await self.pause()
        before = after = self.get(command_id)
        if change := rule(before, Moment(self.now)):
            after = rows.successor(before, change.record)
            self.rows[command_id] = rows.to_row(after)
        await self.pause()
        return Applied(before, after, self.now)


class World:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.store = ShuffledStore(self.dice)
        self.engine = Engine(self.store)
        self.made = []
        self.last_call_wrote = {}
        self.completed = False

        @command("charge", key="order")
        async def charge(order: str) -> None:
            await self.write("charge")

        @charge.undo(again=seed % 2 == 0)
        async def refund(order: str) -> None:
            self.made.append("refund")

        @command("ship", key="order")
        async def ship(order: str) -> None:
            await self.write("ship")

        async def command_of(_):
            return charge

        self.charge, self.ship, self.undoer = charge, ship, Undoer(self.engine, command_of)

    async def write(self, kind):
        await self.store.pause(30)
        fate = self.dice.choice(["made", "made", "made", "refused", "lost", "dropped"])
        self.last_call_wrote[kind] = fate in ("made", "lost")
        self.made += [kind] * self.last_call_wrote[kind]
        if fate != "made":
            raise TerminalFailure if fate == "refused" else TimeoutError

    async def run(self, cmd, step, saga):
        payloads = self.engine.codec.converter(("", None)).to_payloads(["A"])
        given = self.engine.input_for(cmd, payloads, ("", None))
        job = Job(cmd, given, Caller(step=step, saga=saga), 60, may_wait=lambda _: False)
        with contextlib.suppress(CommandFailed, CommandUndone):
            return await self.engine.run(job)

    async def saga(self, step):
        """A step that is cancelled goes on in its worker, while its saga lets go."""
        charge, ship = Held("charge:A", step), Held("ship:A", step)
        await self.store.pause(200)
        cancel = asyncio.create_task(self.store.pause(self.dice.choice([80, 800])))
        asked = []
        for write, cmd, saga in (
            (charge, self.charge, InSaga(undoable=True)),
            (ship, self.ship, InSaga((charge,))),
        ):
            asked.append(write)
            call = self.engine.spawn(self.run(cmd, step, saga))
            await asyncio.wait([call, cancel], return_when=asyncio.FIRST_COMPLETED)
            if not (call.done() and call.result()):
                break
        else:
            self.completed = True
            for write in asked:
                await self.engine.update(write.id, partial(rules.hold_for_good, write))
            return await cancel
        if ship in asked:
            await self.undoer.verdict_after_letting_go(ship, None)
        release = rules.Release(charge, "charge.undo", blockers=asked[1:])
        await self.engine.update(charge.id, partial(rules.let_go, release))
        await self.undoer.advance(charge.id)
        await cancel

    async def tell_the_truth(self):
        self.store.now += 100
        for kind in ("ship", "charge"):
            record = self.store.get(f"{kind}:A")
            if record and record.state is State.AMBIGUOUS:
                said = "happened" if self.last_call_wrote[kind] else "not_happened"
                request = decisions.DecisionRequest(record.id, record.attempt, "test", "")
                rule = partial(decisions.resolve, request, decisions.Resolution(said), "null")
                await self.engine.update(record.id, rule)
            await self.undoer.advance(f"{kind}:A")


async def test_an_order_ends_paid_and_shipped_or_neither():
    endings = set()
    for seed in range(150):
        world = World(seed)
        for wave in range(2):
            await asyncio.gather(*(world.saga(f"{wave}/{number}") for number in range(3)))
            await world.engine.wait_for_tasks(5)
            await world.tell_the_truth()
        paid = 0
        for kind in world.made:
            paid += {"charge": 1, "refund": -1, "ship": 0}[kind]
            assert paid in ((1,) if kind == "ship" else (0, 1)), (seed, world.made)
        assert world.made.count("ship") == paid, (seed, world.made)
        listed = bool(world.store.get("charge:A").flags)
        assert listed == bool(paid and not world.completed), (seed, world.made)
        endings.add((paid, listed, "refund" in world.made))
    assert len(endings) == 6, "each ending came up, with and without an earlier refund"
