"""The collector's process, as its parent sees it."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict

from evalkit.domain.errors import Unavailable
from evalkit.server.settings import Settings

# By default glibc hands each export's megabytes back to the kernel, and faulting them in again
# for the next one takes a fifth of the collector's time.
_KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(48 << 20),
}


class CollectorProcess:
    """Launched at once, so that it loads while the parent does; `start` sets it to work."""

    def __init__(self) -> None:
        # -P keeps the working directory's modules from standing in for ours.
        command = [sys.executable, "-P", "-m", "evalkit.server.collector_main"]
        self._process = subprocess.Popen(
            command,
            env=_KEEP_FREED_MEMORY | os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._asking = threading.Lock()

    def start(self, settings: Settings) -> tuple[str, int]:
        """Return its private address and its public port once it is serving."""
        assert self._process.stdin and self._process.stdout
        print(json.dumps(asdict(settings)), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline() or '{"error": "the collector failed"}')
        if "error" in reply:
            raise Unavailable(reply["error"])
        return reply["address"], reply["port"]

    def metrics(self) -> str:
        assert self._process.stdin and self._process.stdout
        with self._asking:
            print(file=self._process.stdin, flush=True)
            return str(json.loads(self._process.stdout.readline()))

    def when_ended(self, act: Callable[[], None]) -> None:
        def watch() -> None:
            self._process.wait()
            act()

        threading.Thread(target=watch, daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._process.returncode is not None

    def stop(self) -> None:
        """The end of its input stops it, so that it also stops if the parent is killed."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()
