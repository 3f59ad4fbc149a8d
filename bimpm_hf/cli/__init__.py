"""The `bimpm` command: arguments in, a library call, output."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ..tables.writing import UTF8
from .arguments import build_parser, is_first_process, with_flags

SWITCH_SECONDS = 0.0002  # while rows are read and written, a scoring thread waits so long for the interpreter


class FlagFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return with_flags(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may not hold the user's text
        sys.stdout.reconfigure(**UTF8)
    args = build_parser().parse_args(argv)
    handler = logging.StreamHandler()
    handler.setFormatter(FlagFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("bimpm_hf").setLevel(logging.INFO if is_first_process() else logging.ERROR)
    if argv is None:  # the process is ours. A terminated command tidies up as an interrupted one does.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        getattr(import_module(f".{args.kind}_commands", __name__), f"run_{args.command}")(args)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print("bimpm: error:", with_flags(" ".join(str(error).split())), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted." + " Add --resume to go on." * (args.command == "train"), file=sys.stderr)
        return 130
    return 0
