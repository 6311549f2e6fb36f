"""The user's own command: its placeholders checked, and filled in for one run."""

import difflib
import itertools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.model import Params, Run, Trainer
from sweep.trainers import wandb_runs
from sweep.trainers.arguments import (
    OMIT,
    Style,
    arguments,
    as_known_to_script,
    hydra_text,
    is_spread,
    spread,
    style_of,
    style_problems,
    text,
)
from sweep.trainers.sources import Source, source_problems

Fault = tuple[tuple[str, ...], str]  # the path of a key in the sweep file, and what is wrong with it

_OF_THE_RUN = ("env", "seed", "steps")
_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")
_ONLY_A_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_HYDRA_OVERRIDE = re.compile(r"(\+{0,2}[a-z_][\w.@/]*=)\{([^{}]+)\}")
_OPTION = re.compile(r"--?[\w.-]+")
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_CODE_SUFFIXES = {".py", ".sh", ".jl", ".R", ".lua", ".js", ".yaml", ".yml", ".toml", ".gin"}


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]  # laid over the inherited variables


def build(run: Run, dir: Path, here: Path, source: Source) -> Invocation:
    """What to execute for `run`. It writes into `dir` the files, if any, through which the script gets its values."""
    dir, here = dir.absolute(), here.absolute()
    style, words = style_of(run.trainer.args), _split(run.trainer.name)
    own = {"env": run.env, "seed": run.seed, "steps": run.steps}
    carried = {**run.params, **{name: own[name] for name in _OF_THE_RUN if name in style.names}}
    values = {**as_known_to_script(carried, style), **run.params, **own, "dir": str(dir), "here": str(here)}

    named = _placeholders(words)
    unnamed = {name: value for name, value in carried.items() if not _is_named(name, named, style)}
    args = arguments(as_known_to_script(unnamed, style), style)
    if style.style == "json_file":
        (dir / "args.json").write_text(args[0], encoding="utf-8")
        args = [str(dir / "args.json")]

    env = {"PATH": _search_path(), "PYTHONUNBUFFERED": "1"}
    if source.kind == "wandb":
        env |= wandb_runs.offline_in(dir)
    if _fills_wandb_config(style, source):
        env |= wandb_runs.configured_with(as_known_to_script(carried, style), dir)
    cwd = here / _fill(run.trainer.cwd or ".", values, style)
    if cwd.is_relative_to(dir):
        cwd.mkdir(parents=True, exist_ok=True)
    return Invocation(tuple(_argv(words, values, args, style)), cwd, env)


def _split(command: str) -> list[str]:
    return shlex.split(command.replace("\\\n", " "))


def _placeholders(words: Sequence[str]) -> set[str]:
    return {found[1] for word in words for found in _BRACES.finditer(word) if found[1]}


def _is_named(name: str, named: Collection[str], style: Style) -> bool:
    theirs = style.names.get(name, name)
    return name in named or (theirs.partition(".")[0] if style.nested else theirs) in named


def _fills_wandb_config(style: Style, source: Source) -> bool:
    return "wandb" in (style.style, source.kind)


def _argv(words: Sequence[str], values: Params, args: list[str], style: Style) -> list[str]:
    argv: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        alone = _ONLY_A_PLACEHOLDER.fullmatch(word)
        if word == "{args}":
            argv += args
        elif any(_is_absent(name, values, style) for name in _placeholders([word]) - {"args"}):
            if alone and _OPTION.fullmatch(before):
                argv.pop()  # an option can't stay without its value
        elif alone and is_spread(values[alone[1]], style):
            argv += spread(values[alone[1]], style)
        else:
            argv.append(_word(word, {**values, "args": "".join(args)}, style))
    return argv


def _is_absent(name: str, values: Params, style: Style) -> bool:
    return name not in values or (values[name] is None and style.nulls == OMIT)


def _word(word: str, values: Params, style: Style) -> str:
    override = _HYDRA_OVERRIDE.fullmatch(word) if style.style == "hydra" else None
    if override and isinstance(values[override[2]], str):
        return override[1] + hydra_text(values[override[2]])
    return _fill(word, values, style)


def _fill(word: str, values: Params, style: Style) -> str:
    return _BRACES.sub(lambda found: text(values.get(found[1]), style) if found[1] else found[0][0], word)


def files(trainer: Trainer, here: Path) -> list[Path]:
    """The scripts and settings files that the command names, whose change may change its results."""
    words, cwd = _fixed_parts(trainer, here)
    names = [word.partition("=")[2] if word.startswith("-") else word for word in words]
    names = [name for name in names if Path(name).suffix in _CODE_SUFFIXES]
    for before, module in itertools.pairwise(words):
        if before == "-m":
            names += [module.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
    return [cwd / name for name in dict.fromkeys(names) if os.path.isfile(cwd / name)]  # noqa: PTH113 (any word may come)


def import_folders(trainer: Trainer, here: Path) -> list[Path]:
    """Where the command's Python may find the user's modules: the working folder, and then PYTHONPATH."""
    words, cwd = _fixed_parts(trainer, here)
    given = [word.removeprefix("PYTHONPATH=") for word in words if word.startswith("PYTHONPATH=")]
    entries = os.pathsep.join(given or [os.environ.get("PYTHONPATH", "")]).split(os.pathsep)
    return [cwd, *(cwd / entry for entry in entries if entry)]


def interpreter(trainer: Trainer, here: Path) -> Path | None:
    """The Python that the command starts, if it names one directly."""
    words, cwd = _fixed_parts(trainer, here)
    program = next((word for word in words if word != "env" and not re.match(r"\w+=", word)), "")
    found = shutil.which(cwd / program if os.sep in program else program, path=_search_path())
    return Path(found).absolute() if found and Path(program).name.startswith("python") else None


def _fixed_parts(trainer: Trainer, here: Path) -> tuple[list[str], Path]:
    """The command's words and its working folder. A word that depends on the run is empty."""
    style = style_of(trainer.args)

    def known(word: str) -> str:
        return "" if _placeholders([word]) - {"here"} else _fill(word, {"here": str(here.absolute())}, style)

    return [known(word) for word in _split(trainer.name)], here / known(trainer.cwd or ".")


def _search_path() -> str:
    """Returns the PATH for a command. Our own Python's folder comes last, in case the user's PATH has no `python`."""
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])


def check(
    command: str,
    args: Any,
    names: Collection[str],
    envs: Sequence[str | None],
    seeds: Sequence[int],
    steps: int | None,
    unseeded: bool,
    cwd: str | None,
    source: Source,
    optional: Collection[str] = (),
) -> list[Fault]:
    """Lists the faults of a command whose hyperparameters are `names`. It need not take the `optional` ones."""
    faults = source_problems(source)
    if problems := style_problems(args):
        return faults + problems
    try:
        words = _split(command)
    except ValueError as error:
        return [*faults, (("command",), f"command can't be split into words: {str(error).lower()}.")]
    if not words:
        return [*faults, (("command",), "command is empty. Write it as you would type it: python train.py {args}.")]

    style = style_of(args)
    theirs = as_known_to_script(dict.fromkeys([*names, *style.names]), style)
    known = [*_OF_THE_RUN, "dir", "here", *names, *theirs]
    named = _placeholders(words)
    in_args = "args" in named or _fills_wandb_config(style, source)
    passed = {name for name in (*_OF_THE_RUN, *names) if _is_named(name, named, style)}
    passed |= {*names, *style.names} if in_args else set()
    messages = [
        *_shell_problems(command, words),
        *_brace_problems("command", words, [*known, "args"]),
        *_args_problems(words, [name for name in names if name not in (*passed, *optional)], style),
        *_run_problems(passed | _placeholders([cwd or ""]) & {"env"}, envs, 1 if unseeded else len(seeds), steps),
    ]
    faults += [(("command",), message) for message in messages]
    faults += [(("cwd",), message) for message in _brace_problems("cwd", [cwd or ""], known)]
    return faults + [
        (("args", "names", name), f"args.names.{name} is neither a hyperparameter nor seed, env or steps.")
        for name in style.names
        if name not in (*_OF_THE_RUN, *names)
    ]


def _shell_problems(command: str, words: Sequence[str]) -> Iterator[str]:
    for operator in sorted(_SHELL_OPERATORS.intersection(words, command.split())):
        yield f"command has {operator}, but no shell runs it. Put that part in a script, and run the script."
    if re.match(r"\w+=", words[0]):
        yield f"command begins with {words[0]}, but no shell runs it. Begin it with: env {words[0]}"


def _brace_problems(key: str, words: Sequence[str], known: Sequence[str]) -> Iterator[str]:
    for word in words:
        if any(found[0] in ("{", "}") for found in _BRACES.finditer(word)):
            yield f"{key} has a lone brace in {word}. Write {{{{ and }}}} for braces that are meant as text."
    for name in sorted(_placeholders(words).difference(known)):
        close = difflib.get_close_matches(name, known, n=1)
        cure = f"Did you mean {{{close[0]}}}?" if close else "Write {{ and }} for braces that are meant as text."
        yield f"{key} has {{{name}}}, which is neither a placeholder nor a hyperparameter. {cure}"


def _args_problems(words: Sequence[str], left_out: Sequence[str], style: Style) -> Iterator[str]:
    if left_out:
        yield f"command would never receive {', '.join(sorted(left_out))}. Add {{args}} to it."
    for word in words:
        if word != "{args}" and "args" in _placeholders([word]) and not style.is_json:
            yield f"command has {word}, but {{args}} is several words and must stand alone."


def _run_problems(passed: Collection[str], envs: Sequence[str | None], seeds: int, steps: int | None) -> Iterator[str]:
    if len(envs) > 1 and "env" not in passed:
        yield f"command has no {{env}}, so its {len(envs)} environments would all run alike. Add it: --env={{env}}."
    if seeds > 1 and "seed" not in passed:
        yield (
            f"command has no {{seed}}, so its {seeds} seeds would all run alike. Add it (--seed={{seed}}), "
            "or set unseeded: true if the script draws its own."
        )
    for name, is_set in (("env", any(envs)), ("steps", steps is not None)):
        if name in passed and not is_set:
            yield f"command passes {{{name}}}, but the sweep has no {name}. Set it, or take it out of the command."
