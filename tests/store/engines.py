import psycopg
import sqlalchemy as sa

from counterfoil.store import Change


def engine_for(url, **options):
    return sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"), **options)


def end_connections(url):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


def refuse_inserts(store, sqlstate):
    """From now on, the server answers each write of a record with this error."""
    with store.database.write() as conn:
        conn.exec_driver_sql(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$BEGIN RAISE SQLSTATE '{sqlstate}'; END$$; CREATE TRIGGER refuse BEFORE INSERT ON "
            "counterfoil_records EXECUTE FUNCTION refuse()"
        )


def count_up(record, _at):
    """A rule whose effect shows how many times it was applied."""
    return Change(record._replace(tries=record.tries + 1))
