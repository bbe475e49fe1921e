"""Makes nftables drop every packet, coming or going. It speaks netlink, since base has no nft."""

import socket
import struct

NETLINK_NETFILTER, NFTABLES, INET = 12, 10, 1
BEGIN, END, NEW_TABLE, NEW_CHAIN = 16, 17, NFTABLES << 8, NFTABLES << 8 | 3
REQUEST, CREATE_AND_ACK, NESTED = 0x1, 0x404, 0x8000
TABLE, NAME, HOOK, POLICY, HOOK_NUMBER, HOOK_PRIORITY = 1, 3, 4, 5, 1, 2
INPUT, OUTPUT, DROP = 1, 3, 0


def attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def number(kind: int, value: int) -> bytes:
    return attribute(kind, struct.pack("!I", value))


def message(kind: int, flags: int = 0, attributes: bytes = b"") -> bytes:
    body = struct.pack("!BBH", INET, 0, NFTABLES) + attributes
    return struct.pack("IHHII", 16 + len(body), kind, REQUEST | flags, 0, 0) + body


table = attribute(TABLE, b"wall\0")
changes = [message(NEW_TABLE, CREATE_AND_ACK, table)]
for name, hook in ((b"in\0", INPUT), (b"out\0", OUTPUT)):
    at = attribute(HOOK | NESTED, number(HOOK_NUMBER, hook) + number(HOOK_PRIORITY, 0))
    changes.append(message(NEW_CHAIN, CREATE_AND_ACK, table + attribute(NAME, name) + at + number(POLICY, DROP)))

kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
kernel.send(message(BEGIN) + b"".join(changes) + message(END))
for _ in changes:
    (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    assert error == 0, error
