"""gRPC that arrives on the HTTP port is passed to the gRPC port.

OTEL_EXPORTER_OTLP_ENDPOINT holds one port, and `spangate run` cannot know which exporter an agent's code makes.
"""

import asyncio
from contextlib import closing, suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HTTP2_PREFACE = b"PRI * HTTP/2"


class HttpOrGrpc(asyncio.Protocol):
    """Hands a connection on as soon as its first bytes show which it is."""

    def __init__(self, grpc_address: tuple[str, int], **for_uvicorn: Any) -> None:
        self._grpc_address, self._for_uvicorn = grpc_address, for_uvicorn

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        protocol: asyncio.Protocol
        if data.startswith(_HTTP2_PREFACE):
            self._reader = asyncio.StreamReader()
            protocol = asyncio.StreamReaderProtocol(self._reader, self._relay)
        else:
            protocol = HttpToolsProtocol(**self._for_uvicorn)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            answers, requests = await asyncio.open_connection(*self._grpc_address)
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
