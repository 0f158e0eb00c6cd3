"""The first pass of a run: checks every row, and keeps the rows on disk until they are sent."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from temporalio.api.common.v1 import Payload, Payloads

from counterfoil.core.fingerprint import share_a_hash
from counterfoil.files import BadRow, InputFile, Row
from counterfoil.files.arguments import Arguments, Checked
from counterfoil.files.checking import checked_rows
from counterfoil.files.spool import Spool
from counterfoil.temporal.workflow.chunks import CHUNK_BYTES, CHUNK_ITEMS


class Item(NamedTuple):
    line: int
    id: str
    payloads: list[Payload]


class RunSpool(Spool):
    def fill(
        self, file: InputFile, arguments: Arguments, each: Callable[[Row, Checked], None]
    ) -> None:
        """Check and keep every row, and call `each` for each good one. Raises `BadFile`."""

        def check(row: Row) -> Checked:
            checked = arguments.check(row)
            earlier = self.earlier_use(checked.id, checked.fingerprint, row.line)
            if (
                earlier
                and earlier[0] != checked.fingerprint
                and not share_a_hash(earlier[0], checked.fingerprint)
            ):
                raise BadRow(
                    row.line,
                    f"line {earlier[1]} has the same key, {checked.id}, with another input. One "
                    "key is one write: remove a row, or if both are wanted, give each its own key",
                )
            return checked

        for row, checked in checked_rows(file, arguments.fields, check):
            self.add(row.line, checked.id, Payloads(payloads=checked.payloads).SerializeToString())
            each(row, checked)

    def slices(self) -> Iterator[list[Item]]:
        """The rows in order, as many at a time as one activity takes."""
        items: list[Item] = []
        size = 0
        for line, command_id, data in self.rows():
            if items and (len(items) == CHUNK_ITEMS or size + len(data) > CHUNK_BYTES):
                yield items
                items, size = [], 0
            items.append(Item(line, command_id, list(Payloads.FromString(data).payloads)))
            size += len(data)
        if items:
            yield items
