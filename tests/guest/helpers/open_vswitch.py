"""Gives the kernel what ovs-vswitchd would for one bridge with one port. The guest has no Open vSwitch of its own.

Usage: open_vswitch.py add BRIDGE PORT | delete
"""
import os
import socket
import struct
import sys

DATAPATH = "ovs-system"
NEW, DELETE = 1, 2
NETDEV_PORT, INTERNAL_PORT = 1, 2
kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)


def attribute(number, value):
    data = value.encode() + b"\0" if isinstance(value, str) else struct.pack("I", value)
    return struct.pack("HH", len(data) + 4, number) + data + bytes(-len(data) % 4)


def ask(family, command, payload, flags=5):
    kernel.send(struct.pack("IHHIIBBH", len(payload) + 20, family, flags, 0, 0, command, 2, 0) + payload)
    reply = kernel.recv(65536)
    _, kind, error = struct.unpack_from("IH10xi", reply)
    if kind == 2 and error:
        sys.exit(os.strerror(-error))
    return reply


def family(name):
    # Its id follows its name.
    return struct.unpack_from("4xH", ask(16, 3, attribute(2, name), flags=1), 20 + len(attribute(2, name)))[0]


if sys.argv[1] == "delete":
    ask(family("ovs_datapath"), DELETE, bytes(4) + attribute(1, DATAPATH))
else:
    ask(family("ovs_datapath"), NEW, bytes(4) + attribute(1, DATAPATH) + attribute(2, 0))
    for port, kind in zip(sys.argv[2:], (INTERNAL_PORT, NETDEV_PORT)):
        header = struct.pack("i", socket.if_nametoindex(DATAPATH))
        ask(family("ovs_vport"), NEW, header + attribute(2, kind) + attribute(3, port) + attribute(5, 0))
