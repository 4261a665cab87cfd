"""Runs atheris on one parser after another.

    python -m fuzz.parsers [--seconds N] [TARGET...]

An input for each kind of fault is kept in fuzz/found/, beside the corpus that later runs go on
from. `python -m fuzz.parsers --replay FILE` shows its traceback.
"""

import argparse
import hashlib
import io
import json
import multiprocessing
import os
import random
import re
import sys
import traceback
import warnings
from contextlib import redirect_stderr, suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evalkit"]), redirect_stderr(io.StringIO()):
    from evalkit.domain.errors import EvalkitError
    from fuzz.mutation import mutated
    from fuzz.targets import TARGETS

FOUND = Path(__file__).with_name("found")


def mutate(donors, data, max_size, seed):
    """Changed bytes seldom leave JSON valid, so it is mostly changed a value at a time."""
    rng = random.Random(seed)
    if rng.random() < 0.8:
        try:
            value = json.loads(data)
            for _ in range(rng.choice((1, 1, 2, 4))):
                value = mutated(value, rng, rng.choice([None, rng.choice(donors)]))
            return json.dumps(value).encode()[:max_size]
        except (ValueError, RecursionError):
            pass
    return atheris.Mutate(data, max_size)


def fuzz(name, seconds):
    """libFuzzer ends the process, and stops by itself only for a hang or for memory."""
    (corpus := FOUND / "corpus" / name).mkdir(parents=True, exist_ok=True)
    donors = [None]
    for number, seed in enumerate(TARGETS[name].seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        with suppress(ValueError):
            donors.append(json.loads(seed))
    seen = set()
    os.dup2(os.open(FOUND / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)

    def run(data):
        try:
            TARGETS[name].run(data)
        except EvalkitError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/evalkit/" in frame.filename] or frames
            kind = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            if kind not in seen:
                seen.add(kind)
                file = FOUND / f"{name}-{hashlib.sha256(kind.encode()).hexdigest()[:8]}"
                file.write_bytes(data)
                print(f"FAULT {file.name}: {kind}: {error!a:.200}", file=sys.stderr, flush=True)

    warnings.simplefilter("ignore")
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-max_len=200000"]
    output = [f"-artifact_prefix={FOUND}/{name}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup(
        [sys.argv[0], str(corpus), *limits, *output], run, custom_mutator=partial(mutate, donors)
    )
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--replay", type=Path)
    options, failed = parser.parse_args(), False
    if options.replay:
        return TARGETS[options.replay.name.partition("-")[0]].run(options.replay.read_bytes())
    FOUND.mkdir(exist_ok=True)
    for name in options.targets or TARGETS:
        child = multiprocessing.get_context("fork").Process(
            None, fuzz, args=(name, options.seconds)
        )
        child.start()
        child.join()
        log = (FOUND / "log").read_text(errors="replace")
        inputs = "".join(re.findall(r"number_of_executed_units: *(\d+)", log))
        faults = [log[-2000:]] * bool(child.exitcode) + re.findall("FAULT .*", log)
        print(f"{name}: {options.seconds} s, {inputs} inputs", *faults, sep="\n", flush=True)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
