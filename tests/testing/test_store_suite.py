"""The suite must fail a store that the engine could not work with."""

from types import MappingProxyType

import pytest

from counterfoil.store import SqlStore
from counterfoil.testing import StoreSuite


class LosesOutputs(SqlStore):
    lost = MappingProxyType({"output": None})

    async def update(self, command_id, step, known=None):
        def lossy(record, at):
            change = step(record, at)
            return change and change._replace(record=change.record._replace(**self.lost))

        return await super().update(command_id, lossy, known)


class LosesMayFinishLater(LosesOutputs):
    lost = MappingProxyType({"may_finish_later": False})


class LosesUnreadUntil(LosesOutputs):
    lost = MappingProxyType({"unread_until": None})


class HasNoBefore(SqlStore):
    async def update(self, command_id, step, known=None):
        applied = await super().update(command_id, step, known)
        return applied._replace(before=applied.record)


class KnowsOnlyDeadlines(SqlStore):
    async def due(self, commands, limit):
        return [r for r in await super().due(commands, limit) if r.state == "DISPATCHING"]


@pytest.mark.parametrize(
    ("kind", "test"),
    [
        (LosesOutputs, StoreSuite.test_every_field_reads_back_as_it_was_written),
        (LosesMayFinishLater, StoreSuite.test_every_field_reads_back_as_it_was_written),
        (HasNoBefore, StoreSuite.test_an_update_tells_the_record_before_and_after),
        (KnowsOnlyDeadlines, StoreSuite.test_lookups_and_sends_are_due_too),
    ],
)
async def test_a_faulty_store_fails(sqlite_url, kind, test):
    async with kind(sqlite_url) as store:
        with pytest.raises(AssertionError):
            await test(StoreSuite(), store)


class TestAStoreThatLosesAHarmlessNewField(StoreSuite):
    @pytest.fixture
    async def store(self, sqlite_url):
        async with LosesUnreadUntil(sqlite_url) as store:
            yield store
