"""A table of the user's own, and transactional commands that write to it."""

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from counterfoil import command, current_attempt
from counterfoil.store.sql.urls import locate


class Base(DeclarativeBase):
    pass


class Entry(Base):
    """Nothing here stops a second row for one order, so a repeat would show."""

    __tablename__ = "entries"
    number: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[str]


class Ledger:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(locate(url).url, poolclass=sa.NullPool)
        Base.metadata.create_all(self.engine)

    def orders(self):
        with self.engine.connect() as conn:
            return sorted(conn.scalars(sa.select(Entry.order_id)))


def insert(conn, order):
    return conn.scalar(sa.insert(Entry).values(order_id=order).returning(Entry.number))


def booking(is_async, work=insert, **options):
    """The command `book`, which runs `work(connection, order)` in its transaction."""

    def book(order: str) -> int:
        return work(current_attempt().connection, order)

    async def book_async(order: str) -> int:
        return await current_attempt().connection.run_sync(work, order)

    declare = command("book", key="order", transactional=True, activity_name="book", **options)
    return declare(book_async if is_async else book)
