"""From a trace's digests to sessions and their totals. No I/O."""
