"""Holds one of our locks, as another pass or a restart would."""
import contextlib
import fcntl

LOCK = "run/rdma-stack/lock"


@contextlib.contextmanager
def locked(host, path=LOCK):
    host.write(path, "")
    with open(host.root / path, "r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield
