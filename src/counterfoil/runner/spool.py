"""The first pass of a run: checks every row, and keeps the rows on disk until they are sent."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from temporalio.api.common.v1 import Payload, Payloads

from counterfoil.core.fingerprint import share_a_hash
from counterfoil.core.plain_json import Arguments as Sent
from counterfoil.core.plain_json import as_payloads, serialized_list
from counterfoil.files import BadRow, InputFile, Row
from counterfoil.files.arguments import Arguments, Checked
from counterfoil.files.checking import checked_rows
from counterfoil.files.pipeline_input import PipelineRows
from counterfoil.files.spool import Spool, SpooledRow
from counterfoil.temporal.workflow.chunks import CHUNK_BYTES, CHUNK_ITEMS

# What a payload adds to the JSON that it holds.
_PAYLOAD_BYTES = 32


class ReadyRow(NamedTuple):
    line: int
    id: str
    sent: Sent

    @property
    def payloads(self) -> list[Payload]:
        return list(as_payloads(self.sent))


class RunSpool(Spool):
    """The checked rows of one run."""

    def fill(
        self,
        file: InputFile,
        reader: Arguments | PipelineRows,
        each: Callable[[Row, Checked], None],
    ) -> None:
        """Check and keep every row, and call `each` for each good one. Raises `BadFile`."""

        def check(row: Row) -> Checked:
            checked = reader.check(row)
            earlier = self.first(checked.id)
            if earlier and not _same_input(reader, earlier, checked):
                raise BadRow(
                    row.line,
                    f"line {earlier.line} has the same key, {checked.id}, with another input. One "
                    "key is one write: remove a row, or if you want two writes, use two keys",
                )
            return checked

        for row, checked in checked_rows(file, reader.fields, check):
            data = sent if isinstance(sent := checked.sent, bytes) else serialized_list(sent)
            self.add(SpooledRow(row.line, checked.id, checked.fingerprint, data))
            each(row, checked)

    def slices(self, chunks: Callable[[], int] = lambda: 1) -> Iterator[list[ReadyRow]]:
        """The rows in order. `chunks` is asked how many activities' worth each slice may have."""
        rows: list[ReadyRow] = []
        size, most = 0, chunks()
        for row in self.rows():
            is_full = size + len(row.data) + _PAYLOAD_BYTES > CHUNK_BYTES * min(most, 2)
            if rows and (is_full or len(rows) == CHUNK_ITEMS * most):
                yield rows
                rows, size, most = [], 0, chunks()
            rows.append(ReadyRow(row.line, row.id, _sent(row)))
            size += len(row.data) + _PAYLOAD_BYTES
        if rows:
            yield rows


def _same_input(reader: Arguments | PipelineRows, earlier: SpooledRow, later: Checked) -> bool:
    if not isinstance(reader, Arguments):
        return share_a_hash(earlier.digest, later.fingerprint)
    if earlier.digest and share_a_hash(earlier.digest, later.fingerprint):
        return True
    return reader.are_same(as_payloads(_sent(earlier)), later.payloads)


def _sent(row: SpooledRow) -> Sent:
    # Serialized payloads begin with a line feed, and compact JSON never does.
    is_json = row.data[:1] not in (b"", b"\n")
    return row.data if is_json else list(Payloads.FromString(row.data).payloads)
