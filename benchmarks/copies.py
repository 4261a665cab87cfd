"""Endless copies of some exports, each with its own ids and times, made as fast as sent."""

import itertools
import struct

from evalkit.collector.otlp.records import read_spans

_START, _END = b"\x39", b"\x41"  # protobuf's tags for a span's times
_TIME = struct.Struct("<Q")


class Copies:
    """`marker` is text that every session id holds, of six characters or more."""

    def __init__(self, bodies, marker):
        self._bodies = [(body, *_places(body)) for body in bodies]
        self._marker = marker.encode()
        times = [time for _, _, times in self._bodies for _, time in times]
        self._period = max(times) - min(times)
        self.spans = len(times) // 2

    def __iter__(self):
        """Each export, with the number of spans in it."""
        for number in itertools.count():
            name = str(number).zfill(len(self._marker)).encode()
            for body, trace_ids, times in self._bodies:
                copy = bytearray(body.replace(self._marker, name))
                for at in trace_ids:
                    copy[at + 12 : at + 16] = number.to_bytes(4)
                for at, time in times:
                    _TIME.pack_into(copy, at, time + number * self._period)
                yield bytes(copy), len(trace_ids)


def _places(body):
    """Where the trace ids are, and where each time is."""
    trace_ids, times = [], []
    for span in read_spans(body):
        at, otlp = body.index(span.raw), span.otlp
        trace_ids.append(at + span.raw.index(otlp.trace_id))
        for tag, time in ((_START, otlp.start_time_unix_nano), (_END, otlp.end_time_unix_nano)):
            times.append((at + span.raw.index(tag + _TIME.pack(time)) + 1, time))
    return trace_ids, times
