"""What can go wrong with an environment."""


class EnvError(ValueError):
    """The environment can't be made or used as asked. The message is a sentence with the cure."""


class NotRestorable(Exception):
    """Replaying its actions did not bring an environment back to where it was."""


def missing_extra(what: str, extra: str) -> EnvError:
    return EnvError(f'{what} needs the extra {extra}: run pip install ".[{extra}]" in the rl-sweep clone.')
