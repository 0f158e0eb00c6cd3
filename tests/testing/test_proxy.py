import asyncio

import pytest

from counterfoil.testing import Fault, FaultProxy


@pytest.fixture
async def upstream():
    async def echo(reader, writer):
        while data := await reader.read(100):
            writer.write(data)
        writer.close()

    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    yield server.sockets[0].getsockname()
    server.close()


async def exchange(proxy, *pieces):
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    replies = []
    for piece in pieces:
        writer.write(piece)
        replies.append(await reader.read(100))
    writer.close()
    return replies


async def test_a_marker_split_across_packets_is_found_and_the_fault_applies_once(upstream):
    async with FaultProxy(upstream, Fault.CUT_BEFORE, b"marker") as proxy:
        assert await exchange(proxy, b"hi", b"m", b"ar", b"ker") == [b"hi", b"m", b"ar", b""]
        assert (proxy.fired, proxy.repeated) == (True, False)
        assert await exchange(proxy, b"marker") == [b"marker"]
        assert proxy.repeated


async def test_replies_before_the_write_pass(upstream):
    answers = iter([False, True])

    async def written():
        return next(answers)

    async with FaultProxy(upstream, Fault.CUT_AFTER, b"id", written=written) as proxy:
        assert await exchange(proxy, b"get id", b"put id") == [b"get id", b""]


async def test_a_refusing_proxy_heals_on_the_same_port_and_can_rewrite(upstream):
    async with FaultProxy(upstream, Fault.REFUSE, rewrite=lambda _, port: b"%d" % port) as proxy:
        with pytest.raises(ConnectionRefusedError):
            await exchange(proxy, b"where?")
        await proxy.heal()
        assert await exchange(proxy, b"where?") == [b"%d" % proxy.port]


def test_a_marker_that_is_text_is_refused():
    with pytest.raises(TypeError, match="must be bytes"):
        FaultProxy(("127.0.0.1", 0), Fault.CUT_AFTER, "A-1")
