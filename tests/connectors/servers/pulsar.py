"""Enough of Pulsar's binary protocol for the official client to publish. It is not a broker:
it keeps what it is sent and delivers nothing.
"""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

CONNECT, CONNECTED, PRODUCER, SEND, SEND_RECEIPT, SUCCESS, ERROR = 2, 3, 5, 6, 7, 13, 14
CLOSE_PRODUCER, PRODUCER_SUCCESS, PING, PONG = 15, 17, 18, 19
PARTITIONS, PARTITIONS_REPLY, LOOKUP, LOOKUP_REPLY = 21, 22, 23, 24
AUTHORIZATION_ERROR, TOPIC_TERMINATED = 4, 15


@dataclass
class Received:
    topic: str
    payload: bytes
    key: str | None
    properties: dict
    deliver_at: int | None
    sequence_id: int


class Pulsar:
    def __init__(self):
        self.port = 0
        self.advertised_port = 0
        self.messages = []
        self.tokens = []
        self.producers = 0
        self.closed_producers = 0
        # The connector races the client's reconnect. This keeps a busy machine out of that race.
        self.reconnect_delay = 5
        self.faults = []  # for the next sends, once they are kept: "drop", "stall" or "move"
        self.refusal = None  # the server error that new producers get
        self._links = set()

    @property
    def url(self):
        return f"pulsar://127.0.0.1:{self.port}"

    def hang_up(self):
        for link in self._links:
            link.close()

    async def serve(self, reader, writer):
        self._links.add(writer)
        topics = {}
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    frame = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                    end = 4 + int.from_bytes(frame[:4])
                    command = dict(_decode(frame[4:end]))
                    kind = command[1]
                    fields = dict(_decode(command[kind]))
                    reply = self._answer(kind, fields, frame[end:], topics)
                    if kind == PRODUCER and fields.get(8):  # its epoch
                        loop = asyncio.get_running_loop()
                        loop.call_later(self.reconnect_delay, _write, writer, *reply)
                    elif reply:
                        _write(writer, *reply)
        finally:
            self._links.discard(writer)
            writer.close()

    def _answer(self, kind, fields, rest, topics):
        if kind == CONNECT:
            self.tokens.append(fields.get(3))
            return CONNECTED, {1: b"stand-in", 2: 15, 3: 5 << 20}
        if kind == PING:
            return PONG, {}
        if kind == PARTITIONS:
            return PARTITIONS_REPLY, {1: 0, 2: fields[2], 3: 0}
        if kind == LOOKUP:
            url = f"pulsar://127.0.0.1:{self.advertised_port}".encode()
            return LOOKUP_REPLY, {1: url, 3: 1, 4: fields[2], 5: 1}
        if kind == PRODUCER:
            if self.refusal is not None:
                return ERROR, {1: fields[3], 2: self.refusal, 3: b"refused"}
            self.producers += 1
            topics[fields[2]] = fields[1].decode()
            return PRODUCER_SUCCESS, {1: fields[3], 2: fields.get(4) or b"p%d" % self.producers}
        if kind == CLOSE_PRODUCER:
            self.closed_producers += 1
            return SUCCESS, {1: fields[2]}
        if kind == SEND:
            return self._keep(topics[fields[1]], fields, rest)
        return None

    def _keep(self, topic, fields, rest):
        rest = rest[6:]  # magic number and checksum
        end = 4 + int.from_bytes(rest[:4])
        pairs = list(_decode(rest[4:end]))
        metadata = dict(pairs)
        properties = [dict(_decode(value)) for number, value in pairs if number == 4]
        self.messages.append(
            Received(
                topic=topic,
                payload=rest[end:],
                key=metadata[6].decode() if 6 in metadata else None,
                properties={pair[1].decode(): pair[2].decode() for pair in properties},
                deliver_at=metadata.get(19),
                sequence_id=fields[2],
            )
        )
        fault = self.faults.pop(0) if self.faults else None
        if fault == "drop":
            raise ConnectionResetError
        if fault == "stall":
            return None
        if fault == "move":  # The broker closes the producer, and names the topic's new owner.
            return CLOSE_PRODUCER, {1: fields[1], 2: 0, 3: self.url.encode()}
        return SEND_RECEIPT, {1: fields[1], 2: fields[2], 3: _encode({1: 7, 2: len(self.messages)})}


def _write(writer, kind, fields):
    body = _encode({1: kind, kind: _encode(fields)})
    if not writer.is_closing():
        writer.write((len(body) + 4).to_bytes(4) + len(body).to_bytes(4) + body)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _encode(fields):
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields.items()
    )


def _decode(data):
    stream = iter(data)

    def varint(byte):
        return byte if byte < 128 else byte & 127 | varint(next(stream)) << 7

    for byte in stream:
        tag = varint(byte)
        value = varint(next(stream))
        yield tag >> 3, bytes(next(stream) for _ in range(value)) if tag & 7 == 2 else value


@asynccontextmanager
async def pulsar_stand_in():
    pulsar = Pulsar()
    server = await asyncio.start_server(pulsar.serve, "127.0.0.1", 0)
    pulsar.port = pulsar.advertised_port = server.sockets[0].getsockname()[1]
    try:
        yield pulsar
    finally:
        server.close()
        pulsar.hang_up()
        await server.wait_closed()
