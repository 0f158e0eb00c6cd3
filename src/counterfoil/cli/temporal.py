"""Connects a verb to Temporal, and tells the user which server it got."""

from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from temporalio.client import Client, Plugin
from temporalio.converter import DataConverter

from counterfoil.cli.errors import CliError
from counterfoil.cli.options import LOCAL_FOLDER, make_local_folder
from counterfoil.cli.output import note
from counterfoil.devserver.programs import ProgramUnavailable
from counterfoil.devserver.server import DevServer, DevServerError
from counterfoil.runner.connection import (
    DATA_FILE,
    TemporalConnection,
    TemporalUnreachable,
    find,
    is_configured,
    open_client,
)
from counterfoil.store.sql.store import SqlStore


def _is_local(store: SqlStore) -> bool:
    """Whether `store` is under `.counterfoil/`, beside the dev server's data."""
    path = Path(store.database.engine.url.database or "")
    return not store.database.is_postgres and path.parent == LOCAL_FOLDER.absolute()


async def client_for(store: SqlStore, converter: DataConverter) -> Client | None:
    """Return a client of the Temporal server that goes with `store`, or None if there is none."""
    # A dev server must not be asked about another store's workflows: it would report them gone.
    if not (is_configured() or _is_local(store)):
        return None
    try:
        connection = await find(converter)
    except TemporalUnreachable as failure:
        note(f"{failure} Going on with the store alone.")
        return None
    return connection.client if connection else None


@asynccontextmanager
async def connect(
    converter: DataConverter, plugins: Sequence[Plugin] = ()
) -> AsyncIterator[TemporalConnection]:
    """Connect to Temporal. If no server is found, run a dev server until the block ends."""
    with ExitStack() as stack:
        connection = await find(converter, plugins)
        if connection is None:
            make_local_folder()
            try:
                server = stack.enter_context(DevServer(DATA_FILE, say=note))
            except (DevServerError, ProgramUnavailable) as error:
                raise CliError(" ".join(str(error).split())) from None
            client = await open_client({"target_host": server.address}, converter, plugins)
            connection = TemporalConnection(client, server.ui_url, True)
        if connection.local:
            note(
                f"TEMPORAL_ADDRESS is not set, so this uses a dev server with its data in "
                f"{LOCAL_FOLDER}/. UI, while it runs: {connection.ui_url or 'none'}"
            )
        yield connection
