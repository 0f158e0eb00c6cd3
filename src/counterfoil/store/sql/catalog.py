"""Every table of a store, for the tools that must not miss one."""

import sqlalchemy as sa

from counterfoil.store.sql.await_schema import AwaitTables
from counterfoil.store.sql.console_schema import ConsoleTables
from counterfoil.store.sql.delay_schema import DelayTables
from counterfoil.store.sql.evidence import EvidenceTables
from counterfoil.store.sql.finding_schema import FindingTables
from counterfoil.store.sql.gate_schema import GateTables
from counterfoil.store.sql.schema import Names, Tables
from counterfoil.store.sql.shadow_schema import ShadowTables


def all_tables(names: Names) -> dict[str, sa.Table]:
    """The tables by name, without the prefix. A new feature adds its tables here."""
    groups = (
        Tables(names),
        AwaitTables(names),
        DelayTables(names),
        ConsoleTables(names),
        GateTables(names),
        EvidenceTables(names),
        FindingTables(names),
        ShadowTables(names),
    )
    return {
        table.name.removeprefix(names.prefix): table
        for group in groups
        for table in group.metadata.tables.values()
    }
