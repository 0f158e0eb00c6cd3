"""Evidence about a call counts only from the place that the call went to."""

from datetime import timedelta

import pytest
from temporalio.common import RetryPolicy

from counterfoil import AmbiguousOutcome, CommandFailed, NotFound
from counterfoil.connectors import (
    Binding,
    Call,
    Config,
    Connection,
    Guarantees,
    Provider,
    operation,
)
from counterfoil.connectors.framework.config import digest_of
from counterfoil.connectors.github import GitHubConfig, GitHubConnection
from tests.support import eventually


class Address(Connection):
    host: str


class Shelf(Config):
    shelf: str


def deployed(written, asked, host="a", shelf="top", timeout=30, reachable=True):
    class Depot(Provider):
        name = "depot"
        connection_type = Address

        @operation("put", proves=Guarantees(resend_within=timedelta(hours=1), settle=timedelta(0)))
        async def put(self, parcel: dict, config: Shelf, call: Call) -> str:
            written.append((self.connection.host, config.shelf))
            raise AmbiguousOutcome("the reply was lost")

        @put.lookup
        async def find(self, parcel: dict, config: Shelf, call: Call) -> str:
            if not reachable:
                raise ConnectionRefusedError
            asked.append((self.connection.host, config.shelf))
            if asked[-1] not in written:
                raise NotFound
            return config.shelf

    depot = Binding("depot", Depot, connection={"host": host, "timeout": timeout})
    return depot.command("put", "put", key="id", config={"shelf": shelf})


@pytest.mark.parametrize("moved", [{"host": "b"}, {"shelf": "low"}], ids=["connection", "config"])
async def test_a_deploy_that_points_elsewhere_neither_resends_nor_looks_up(rig, moved, caplog):
    written, asked = [], []

    async def failure(put):
        with pytest.raises(CommandFailed) as raised:
            await rig.plain(put, {"id": "A"}, retry_policy=RetryPolicy(maximum_attempts=1))
        return raised.value

    put = deployed(written, asked, reachable=False)
    async with rig.worker(put):
        # Another try is due, and only the retry policy of one attempt prevents it.
        assert "allows no more tries" in (await failure(put)).message

    put = deployed(written, asked, **moved)
    async with rig.worker(put):
        error = await failure(put)
        assert (error.state, error.retry_in) == ("AMBIGUOUS", None)
        assert "allows no more tries" not in error.message
        assert "connection or config has changed" in error.message
        await eventually(lambda: "has changed since the call" in caplog.text)
    assert asked == []

    async with rig.worker(deployed(written, asked, timeout=5)):
        assert (await rig.record("put:A", "SUCCEEDED")).output == "top"
    assert written == asked == [("a", "top")]


def test_the_settings_that_a_failed_lookup_asks_for_leave_the_target_as_it_was():
    def target(connection, config):
        return digest_of(
            GitHubConnection(**{"token": "env:A"} | connection), GitHubConfig(**config)
        )

    before = target({}, {})
    assert target({"author": "bot"}, {"lookup_pages": 50, "settle": 5}) == before
    assert target({"token": "env:B"}, {}) != before != target({}, {"repository": "acme/shop"})
