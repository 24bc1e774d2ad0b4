"""`nutchscrapy COMMAND`: find the command, run it, and turn a failure into one line."""

from __future__ import annotations

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence

from nutchscrapy.cli import callables, commands, nutch2
from nutchscrapy.cli.call import Call, split_flag
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.syntax import COMMON, HELP, Flag, Group
from nutchscrapy.errors import NutchError
from nutchscrapy.exits import FAILED, INTERRUPTED, PIPE_CLOSED
from nutchscrapy.version import __version__

_VERSION = Flag("-version")
_IN_ORDER = ("demo", "init", "crawl", "inject", "generate", "fetch", "parse", "updatedb", "invertlinks")


def program() -> int:
    """`main`, in a process of its own."""
    # A small command's time is mostly imports and exit, in which the collector finds nothing.
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name, rest = _split_off_command(sys.argv[1:] if arguments is None else arguments)
    try:
        status = _run(name, rest) if name else _run_bare(rest)
        sys.stdout.flush()
    except BrokenPipeError:
        _abandon_stdout()
        return PIPE_CLOSED
    except (Exception, KeyboardInterrupt) as error:
        if _was_interrupted(error):
            return INTERRUPTED
        if (known := _explained(error)) is None:
            # Left to Python, a fault of ours would exit with 1, which means "nothing is due".
            tell("".join(traceback.format_exception(error)).rstrip())
            return FAILED
        speaker = f"nutchscrapy {name}" if name in commands.NAMES else "nutchscrapy"
        tell(f"{speaker}: {' '.join(str(known).splitlines())}")
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_stdout()
        return FAILED
    return status


def _split_off_command(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The command is the first word that is neither a flag nor the value of a common one."""
    wanting_values = {(flag.name, None) for flag in COMMON if flag.value}
    for place, argument in enumerate(arguments):
        if not split_flag(argument) and not (place and split_flag(arguments[place - 1]) in wanting_values):
            rest = [*arguments[:place], *arguments[place + 1 :]]
            return _split_off_command([*rest, HELP.name]) if argument == "help" else (argument, rest)
    return "", list(arguments)


def _run(name: str, arguments: Sequence[str]) -> int:
    if callables.is_dotted(name := callables.command_for(name)):
        return callables.run(name, arguments)
    syntax = commands.syntax_of(name)
    call = Call.parse(name, arguments, syntax.flags)
    if call.has(HELP.name):
        show(syntax.help(name))
        return 0
    if not (arguments or syntax.works_bare):
        tell(syntax.usage(name))
        return FAILED
    return (nutch2.run(call) if nutch2.applies(call) else commands.load(name).run(call)) or 0


def _run_bare(arguments: Sequence[str]) -> int:
    if Call.parse("COMMAND", arguments, [_VERSION]).has(_VERSION.name):
        show(f"nutchscrapy {__version__}")
    else:
        show("Usage: nutchscrapy COMMAND [-D name=value]... [ARGUMENT]...")
        _list_commands()
        show("\n`nutchscrapy COMMAND -h` shows a command's forms and flags.")
        show("A dotted Python name as COMMAND runs that function with the list of arguments.")
    return 0


def _list_commands() -> None:
    syntaxes = {name: commands.load(name).SYNTAX for name in dict.fromkeys([*_IN_ORDER, *commands.NAMES])}
    width = max(map(len, syntaxes))
    for group in Group:
        show(f"\n{group.value}:")
        for name, syntax in syntaxes.items():
            if syntax.group is group:
                show(f"  {name:{width}}  {syntax.summary}")
                show(f"  {'':{width}}    nutchscrapy {name} {syntax.example}".rstrip())


def _was_interrupted(error: BaseException | None) -> bool:
    # DuckDB reports Ctrl-C as an error of its own, caused by it.
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _explained(error: BaseException) -> NutchError | None:
    if isinstance(error, NutchError):
        return error
    from nutchscrapy.steps.job import explained

    return explained(error)


def _abandon_stdout() -> None:
    """Python flushes stdout as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
