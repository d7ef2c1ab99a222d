"""The `jtf` command. Each subcommand is the function `run` in the module with its name."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from jtf import __version__
from jtf.core.errors import OpError

_VALUES_HELP = (
    "NAME=x.npy, NAME=x.json, NAME='[[1, 2]]', NAME=text or NAME=@file (its bytes, as a string); "
    "a .npz or .json file of values by name; or - for JSON on standard input. "
    "NAME= may be left out if there is one input"
)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv or ["--help"])
    options = commands[argv[0]].parse_intermixed_args(argv[1:])
    try:
        importlib.import_module(f"{__name__}.{argv[0]}").run(options)
        sys.stdout.flush()
    except OpError as error:
        print(f"jtf: {type(error).__name__}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser("jtf", description="Run TensorFlow models on JAX.")
    parser.add_argument("--version", action="version", version=f"jtf {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text.capitalize()}.")

    inspect = command("inspect", "list a model's signatures and ops, and what is unsupported")
    run = command("run", "run a model once")
    bench = command("bench", "time a model, on random inputs unless some are given")
    command("demo", "run the small digit reader that comes with jtf")
    command("ops", "list every op, whether it compiles and whether it has a gradient")
    for each in (inspect, run, bench):
        _add_model_options(each)
        each.add_argument("values", nargs="*", metavar="INPUT", help=_VALUES_HELP)
        each.add_argument("--checkpoint", help="the prefix or folder of a checkpoint to restore")
    inspect.add_argument("--nodes", action="store_true", help="list every node of the graph too")
    inspect.add_argument(
        "--graph",
        metavar="FILE",
        help="draw the clusters and host ops in a .svg or .html; with inputs, time them too",
    )
    inspect.add_argument("--scope", default="", help="draw only the nodes whose names start so")
    run.add_argument("-o", "--output", metavar="FILE", help="write the results to a .npz or .json")
    run.add_argument(
        "--cluster",
        metavar="WHERE",
        help="a Dask scheduler's address, or a number of local workers",
    )
    run.add_argument(
        "--batch",
        type=_count,
        metavar="ROWS",
        help="with --cluster, share out the rows, so many a call",
    )
    run.add_argument("--insecure", action="store_true", help="allow a cluster without TLS")
    bench.add_argument("--batch", type=_count, help="rows of random input (default 1)")
    bench.add_argument("--seconds", type=float, default=2, help="how long to run (default 2)")
    return parser, commands.choices


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a SavedModel, graph, MetaGraph or archive")
    parser.add_argument("-s", "--signature", help="the signature to use")
    parser.add_argument("--tags", type=_names, help="the MetaGraph's tags, joined by commas")
    for name in ("feed", "fetch"):
        parser.add_argument(
            f"--{name}",
            type=_names,
            action="extend",
            metavar="TENSORS",
            help=f"tensors to {name} in place of a signature's, joined by commas",
        )
    parser.add_argument(
        "--trusted", action="store_true", help="let the model use files outside its folder"
    )


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
