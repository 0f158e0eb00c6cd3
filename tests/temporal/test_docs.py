"""Runs the samples of the how-to on Temporal's own features."""

import pytest
import sqlalchemy as sa
from temporalio.client import ActivityFailureError

from counterfoil import CommandFailed, Control, State
from tests.store.proxy import Proxy
from tests.test_manual import sample, shop  # noqa: F401 (they are fixtures)


async def test_the_samples_run(sqlite_rig, postgres_url, sample, shop, monkeypatch):  # noqa: F811
    url, tokens = sa.make_url(postgres_url), []
    shop.database_token = lambda: tokens.append("fetched") or url.password
    with Proxy(url.set(drivername="postgresql+psycopg")) as proxy:
        monkeypatch.setenv("DATABASE_URL", proxy.url.render_as_string(hide_password=False))
        page = sample("docs/how-to/temporal-features.md")
        async with Control(None, store=page.plugin.store) as control:
            first = len(tokens)
            proxy.close_links()
            assert await control.stats() == []
        page.engine.dispose()
    assert len(tokens) > first > 0

    async with sqlite_rig.worker(page.Invite()) as rig:
        for _ in range(2):
            await page.invite(rig.client, rig.queue, "kim@example.com")
        with pytest.raises(ActivityFailureError) as failure:
            await page.invite(rig.client, rig.queue, "nobody")
    assert shop.mail == ["kim@example.com"]
    assert CommandFailed.of(failure.value).state is State.DLQ
