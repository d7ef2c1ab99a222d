"""Fuzzes one of jtf's parsers with atheris. Needs the extra `fuzz`, and Linux.

    python -m scripts.fuzz graph /tmp/fuzz --seconds 600

The folder keeps the corpus between runs. An input that raises anything but a class from
`jtf.errors`, or takes too long, is written to its `findings` folder with the traceback, once for
each line that fails. Fix the cause, and gzip the input into tests/fuzzing/findings/TARGET.
"""

import argparse
import random
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import atheris

MEMORY_BYTES = 3 << 30
CPU_SECONDS_AN_INPUT = 20
INSTRUMENTED = ("jtf.formats", "jtf.runtime.loading", "jtf.runtime.objects", "jtf.core.opdef")


class TooSlow(BaseException):
    """Not an Exception, so that nothing on the way catches it."""


def interrupt(*_):
    raise TooSlow


def report(error, data, folder):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "jtf" in Path(frame.filename).parts] or frames
    path = folder / f"{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
    if not path.exists():
        print(f"FINDING {path}", file=sys.stderr)
    elif path.stat().st_size <= len(data):
        return
    path.write_bytes(data)
    path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)))


def main():
    with atheris.instrument_imports(include=INSTRUMENTED):
        from tests.fuzzing.targets import TARGETS

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    corpus, findings = (options.folder / options.target / name for name in ("corpus", "findings"))
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    target = TARGETS[options.target](tempfile.mkdtemp(dir=corpus.parent))
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    def run(data):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_AN_INPUT)
        try:
            target.run(data)
        except (Exception, TooSlow) as error:
            report(error, data, findings)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def mutate(data, most, seed):
        generator = random.Random(seed)
        changed = target.mutated(data, generator) if generator.random() < 0.7 else data
        return atheris.Mutate(data, most) if changed == data or len(changed) > most else changed

    signal.signal(signal.SIGPROF, interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    flags = {
        "max_total_time": options.seconds,
        "max_len": 1 << 16,
        "rss_limit_mb": 0,
        "print_final_stats": 1,
        "artifact_prefix": f"{findings}/",
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(arguments, run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
