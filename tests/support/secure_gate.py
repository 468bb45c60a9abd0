"""TLS and SASL (PLAIN, or OAUTHBEARER with the password as the token) in front of a broker that has neither."""

import asyncio
import socket
import ssl
import struct
import sys
from contextlib import suppress

API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 18, 17, 36
AUTHENTICATION_FAILED = 58
PORT, BROKER_PORT, CERTIFICATE, KEY, USER, PASSWORD = sys.argv[1:]


async def read_frame(reader):
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


def framed(frame):
    return len(frame).to_bytes(4) + frame


def authenticate_response(version, error):
    if version >= 2:  # tagged fields, and lengths as varints
        return b"\0" + struct.pack(">h", error) + b"\0\1" + bytes(8) + b"\0"
    return struct.pack(">hhi", error, -1, 0) + bytes(8 * version)


async def log_in(reader, writer, broker_reader, broker_writer):
    while True:
        frame = await read_frame(reader)
        (api, version), correlation = struct.unpack_from(">hh", frame), frame[4:8]
        if api == API_VERSIONS:
            broker_writer.write(framed(frame))
            writer.write(framed(await read_frame(broker_reader)))
        elif api == SASL_HANDSHAKE:
            writer.write(framed(correlation + struct.pack(">hih", 0, 2, 5) + b"PLAIN\0\x0bOAUTHBEARER"))
        elif api == SASL_AUTHENTICATE:
            is_right = any(text.encode() in frame for text in (f"\0{USER}\0{PASSWORD}", f"auth=Bearer {PASSWORD}\1"))
            if not is_right:  # the hardest case for a client: the refusal and the hang-up arrive as one
                writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            writer.write(framed(correlation + authenticate_response(version, 0 if is_right else AUTHENTICATION_FAILED)))
            return is_right
        else:
            return False


async def pass_on(reader, writer):
    while data := await reader.read(2**16):
        writer.write(data)
        await writer.drain()
    writer.close()


async def serve(reader, writer):
    broker_reader, broker_writer = await asyncio.open_connection("127.0.0.1", BROKER_PORT)
    with suppress(EOFError, OSError):
        if await log_in(reader, writer, broker_reader, broker_writer):
            await asyncio.gather(pass_on(reader, broker_writer), pass_on(broker_reader, writer))
    writer.close()
    broker_writer.close()


async def main():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(CERTIFICATE, KEY)
    await (await asyncio.start_server(serve, "127.0.0.1", PORT, ssl=context)).serve_forever()


asyncio.run(main())
