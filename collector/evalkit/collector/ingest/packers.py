"""Packs large exports in other processes, while this one receives and commits.

Packing is more than half of the collector's work, and in one process the GIL makes the two halves
take turns. A packer holds no state: if one dies, its exports are refused as retryable.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
from queue import SimpleQueue

import msgspec

from evalkit.collector.ingest.packing import Job, Packed, pack_export
from evalkit.collector.mapping.engine import prepare_default_mapping
from evalkit.domain.errors import EvalkitError, Unavailable, error_for

_WORTH_SENDING = 32 << 10
_MAX_PROCESSES = 4
"""More could not be kept busy by the one process that commits."""
_LINES = 3
"""To each process, so that one export can be on its way while another is packed."""

# Threads that took turns at packing would only push each other out of the cache.
_one_at_a_time = threading.Lock()
_encode = msgspec.msgpack.Encoder().encode
_decode_job = msgspec.msgpack.Decoder(Job).decode
_decode_reply = msgspec.msgpack.Decoder(Packed | tuple[int, str]).decode


class _Process:
    def __init__(self) -> None:
        pairs = [socket.socketpair() for _ in range(_LINES)]
        self.lines = [ours for ours, _ in pairs]
        theirs = [line.fileno() for _, line in pairs]
        # -P keeps the working directory's modules from standing in for ours.
        command = [sys.executable, "-P", "-m", __name__, *map(str, theirs)]
        self.popen = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, pass_fds=theirs
        )
        for _, line in pairs:
            line.close()


class Packers:
    def __init__(self, processes: int | None = None) -> None:
        self._free: SimpleQueue[tuple[_Process, socket.socket]] = SimpleQueue()
        self._processes: set[_Process] = set()
        self._replacing = threading.Lock()
        spare_cores = (os.cpu_count() or 1) - 1
        for _ in range(min(spare_cores, _MAX_PROCESSES) if processes is None else processes):
            self._launch()

    def pack(self, job: Job, body: bytes) -> Packed:
        if len(body) < _WORTH_SENDING:
            return pack_export(job, body)
        if self._free.empty() and _one_at_a_time.acquire(blocking=not self._processes):
            try:
                return pack_export(job, body)
            finally:
                _one_at_a_time.release()
        process, line = self._free.get()
        try:
            _send(line, _encode(job))
            _send(line, body)
            answer = _receive(line)
        except (OSError, EOFError):
            line.close()
            self._replace(process)
            raise Unavailable("a packing process ended; send the export again") from None
        self._free.put((process, line))
        reply: Packed | tuple[int, str] = _decode_reply(answer)
        if isinstance(reply, tuple):
            raise error_for(*reply)
        return reply

    @property
    def busy(self) -> bool:
        return self._free.qsize() < len(self._processes) * _LINES

    def stop(self) -> None:
        """Call it once no export is under way. A packer ends when its lines are closed."""
        for process in self._processes:
            for line in process.lines:
                line.close()
            process.popen.wait()

    def _launch(self) -> None:
        self._processes.add(process := _Process())
        for line in process.lines:
            self._free.put((process, line))

    def _replace(self, process: _Process) -> None:
        with self._replacing:
            if process in self._processes:
                self._processes.remove(process)
                process.popen.kill()
                process.popen.wait()
                self._launch()


def _send(line: socket.socket, message: bytes) -> None:
    line.sendall(len(message).to_bytes(8))
    line.sendall(message)


def _receive(line: socket.socket) -> bytes:
    return _exactly(line, int.from_bytes(_exactly(line, 8)))


def _exactly(line: socket.socket, size: int) -> bytes:
    # multiprocessing's own connections read in pieces, and wait for the GIL after each.
    received = b""
    while len(received) < size:
        if not (more := line.recv(size - len(received), socket.MSG_WAITALL)):
            raise EOFError
        received += more
    return received


def _serve(line: socket.socket) -> None:
    with line:
        try:
            while True:
                _send(line, _reply(_decode_job(_receive(line)), _receive(line)))
        except (EOFError, ConnectionError):
            return


def _reply(job: Job, body: bytes) -> bytes:
    try:
        with _one_at_a_time:
            return _encode(pack_export(job, body))
    except EvalkitError as error:
        return _encode((error.status, str(error)))


if __name__ == "__main__":
    # A terminal and systemd signal every process, but the collector must drain first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    prepare_default_mapping()
    gc.freeze()
    gc.set_threshold(50_000)
    for descriptor in sys.argv[1:]:
        threading.Thread(target=_serve, args=(socket.socket(fileno=int(descriptor)),)).start()
