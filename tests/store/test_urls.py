"""A store takes whatever psycopg takes, and never shows a password."""

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil.store import SqlStore, StoreError
from counterfoil.store.sql.urls import locate
from counterfoil.testing.store_suite import claimed


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://{user}:{password}@{host}:{closed},{host}:{port}/{db}",
        "postgres://{user}:{password}@{host}:{port},{host}/{db}?target_session_attrs=read-write",
        "postgresql+psycopg://{user}:{password}@{host}:{port},{host}:{port}/{db}",
        "postgresql:///{db}?host={host},{host}&port={closed},{port}&user={user}&password={password}",
        "postgresql://{host}:{port}/{db}?user={user}&password={password}&application_name=a@b",
        "host={host} port={port} dbname={db} user={user} password={password}",
    ],
)
async def test_each_form_that_libpq_reads_opens_the_store(postgres_url, unused_tcp_port, form):
    url = sa.make_url(postgres_url)
    password = url.password or "hunter2"
    parts = {"user": url.username, "host": url.host, "port": url.port or 5432, "db": url.database}
    async with SqlStore(form.format(password=password, closed=unused_tcp_port, **parts)) as store:
        await claimed(store, "a:1")
    assert password not in store.database.name
    with psycopg.connect(postgres_url) as direct:
        assert direct.execute("SELECT id FROM counterfoil_records").fetchall() == [("a:1",)]


async def test_a_list_of_hosts_asks_for_one_that_can_be_written(postgres_url):
    url = sa.make_url(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {url.database} SET default_transaction_read_only = on")
    twice = postgres_url.replace(f":{url.port}/", f":{url.port},{url.host}:{url.port}/")
    with pytest.raises(StoreError, match="session is read-only"):
        await SqlStore(twice).open()


def test_an_encoded_socket_folder_is_decoded():
    assert locate("postgresql://app@%2Fvar%2Frun/db").arguments["host"] == "/var/run"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hunter2@one:1,two:2/db?nonsense=1",
        "postgresql://app:pass@hunter2@one/db",
        "postgresql://app:hunter2/hunter2@one:1,two:2/db",
        "postgresql://app:hunter2%zz@one:1,two:2/db",
        "postgresql://app:hunter2/db",
        "host=one password='hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="not a database URL") as refusal:
        SqlStore(url)
    assert "hunter2" not in str(refusal.value)


async def test_hosts_that_are_all_down_are_named_without_the_password(unused_tcp_port):
    hosts = f"127.0.0.1:{unused_tcp_port},127.0.0.1:{unused_tcp_port}"
    with pytest.raises(StoreError, match=hosts) as refusal:
        await SqlStore(f"postgresql://app:hunter2@{hosts}/db").open()
    assert "hunter2" not in str(refusal.value)
