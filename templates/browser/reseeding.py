"""Runs a program whose BoringSSL adds the kernel's entropy to every draw, so that no two copies of a VM draw alike.

BoringSSL does that only where it cannot detect a fork, so a seccomp filter refuses madvise(MADV_WIPEONFORK).
"""

import ctypes
import errno
import os
import struct
import sys

LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SYSCALL_NUMBER, THIRD_ARGUMENT = 0, 32
MADVISE, MADV_WIPEONFORK = 28, 18
FAIL_WITH, ALLOW = 0x50000, 0x7FFF0000
PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PR_SET_NO_NEW_PRIVS = 22, 2, 38

rules = [
    (LOAD, 0, 0, SYSCALL_NUMBER),
    (JUMP_IF_EQUAL, 0, 3, MADVISE),
    (LOAD, 0, 0, THIRD_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 1, MADV_WIPEONFORK),
    (RETURN, 0, 0, FAIL_WITH | errno.EINVAL),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, struct.pack("HP", len(rules), ctypes.addressof(code))):
    sys.exit("cannot install a seccomp filter")
os.execv(sys.argv[1], sys.argv[1:])
