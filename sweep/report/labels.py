"""Which hyperparameters differ within a group, and what to call each configuration."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeGuard

from sweep.model import Config, GroupResults, Params, Trainer
from sweep.report.shortening import shorten_apart
from sweep.search_spaces.scalars import is_number
from sweep.search_spaces.settings import leaves
from sweep.search_spaces.spaces import canonical
from sweep.search_spaces.writing import dump

LONGEST_NAME = 64
LONGEST_WORD = 24  # of a hyperparameter's name or value, within a name that would be too long
SEARCHED_SHOWN = 2  # the fewest of a search's values in a name


class Labels:
    def __init__(self, group: GroupResults) -> None:
        self._baseline = group.baseline
        configs = {config.key: config for config in group.configs}
        self.all_values = everything = {key: _active(config, group.space or {}) for key, config in configs.items()}
        self.varying = _varying(configs, everything)
        self.values = {
            key: {name: values[name] for name in self.varying if name in values} for key, values in everything.items()
        }
        near = {name: dimension.near for name, dimension in (group.space or {}).items()}
        self._texts = {
            name: _texts(
                (values[name] for values in self.values.values() if name in values), bool(group.space), near.get(name)
            )
            for name in self.varying
        }
        self.one_at_a_time = (
            len(self.varying) > 1 and self._baseline in configs and all(len(self.changes(k)) <= 1 for k in configs)
        )
        self._names = self._name_all(configs, group.space or {})

    def name(self, key: str) -> str:
        """The user's label, else values that set it apart, such as `lr=3e-4 tau=0.01 …`. Unique in the group."""
        return self._names[key]

    def legend(self, key: str) -> str:
        """The name as figures give it: never very long, and with the baseline marked."""
        name = self._short_names[self._names[key]]
        return f"{name} (baseline)" if key == self._baseline and name != "baseline" else name

    @cached_property
    def _short_names(self) -> dict[str, str]:
        return shorten_apart(self._names.values(), 72)

    def text(self, key: str, name: str) -> str:
        """One value of one configuration, or nothing where the hyperparameter doesn't apply."""
        return self._texts[name][canonical(self.values[key][name])] if name in self.values[key] else ""

    def settings(self, key: str, names: Iterable[str] | None = None) -> list[str]:
        chosen = self.varying if names is None else names
        return [f"{printable(name)}={self.text(key, name)}" for name in chosen if name in self.values[key]]

    def exact_settings(self, key: str) -> list[str]:
        """As `settings`, with every digit."""
        return [f"{printable(name)}={value_text(value, None)}" for name, value in self.values[key].items()]

    def spells_out(self, key: str) -> bool:
        """Whether its name gives every value that varies, exactly."""
        rounded = (float(self.text(key, name)) != v for name, v in self.values[key].items() if isinstance(v, float))
        finite = all(math.isfinite(value) for value in self.values[key].values() if isinstance(value, float))
        return self.name(key) == " ".join(self.settings(key)) and not (finite and any(rounded))

    def changes(self, key: str) -> list[str]:
        """The names on which it differs from the baseline."""
        return [name for name in self.values[key] if self.text(key, name) != self.text(self._baseline or key, name)]

    def _brief_names(self, shown: Mapping[str, list[str]], partial: bool) -> dict[str, str]:
        """Returns short names, with long words cut.

        With `partial`, a name lists only as many values as make it unique, and continuous values come first.
        """
        lasts = Counter(name.rpartition(".")[2] for name in self.varying)
        plain = {n: printable(last if lasts[last := n.rpartition(".")[2]] == 1 else n) for n in self.varying}
        titles = shorten_apart(plain.values(), LONGEST_WORD)
        texts = {name: shorten_apart(self._texts[name].values(), LONGEST_WORD) for name in self.varying}
        continuous = {n for n in self.varying if all(isinstance(v.get(n), float) for v in self.values.values())}
        words = {
            key: tuple(
                f"{titles[plain[name]]}={texts[name][self.text(key, name)]}"
                for name in sorted(names, key=lambda name: partial and name not in continuous)
            )
            for key, names in shown.items()
        }
        starts = Counter(own[:size] for own in words.values() for size in range(1, len(own) + 1))
        found = {}
        for key, own in words.items():
            sizes = (size for size in range(SEARCHED_SHOWN, len(own)) if partial and starts[own[:size]] == 1)
            size = next(sizes, len(own))
            found[key] = " ".join(own[:size]) + " …" * (size < len(own))
        return found

    def _name_all(self, configs: Mapping[str, Config], space: Mapping[str, Any]) -> dict[str, str]:
        shown = {key: self.changes(key) if self.one_at_a_time else list(self.values[key]) for key in configs}
        names = {key: " ".join(self.settings(key, shown[key])) for key in configs}
        partial = bool(space) and len(self.varying) > SEARCHED_SHOWN
        if partial or max(map(len, names.values()), default=0) > LONGEST_NAME:
            names = {k: "" if k == self._baseline else name for k, name in self._brief_names(shown, partial).items()}
        for key, config in configs.items():
            plain = "baseline" if key == self._baseline and len(configs) > 1 else key[:8]
            names[key] = printable(config.label or "") or names[key] or plain
        uses = Counter(names.values())
        return {key: f"{name} ({key[:8]})" if uses[name] > 1 else name for key, name in names.items()}


def _active(config: Config, space: Mapping[str, Any]) -> dict[str, Any]:
    """Its values by dotted name, without those whose condition in a search isn't met."""
    values = {"agent" if config.trainer.traits.catalogued else "trainer": config.trainer.name}
    values |= leaves({**config.helpers, **config.params}, whole=space)
    for name, dimension in space.items():
        if any(values.get(other) not in allowed for other, allowed in dimension.when.items()):
            values.pop(name, None)
    return values


def _varying(configs: Mapping[str, Config], values: Mapping[str, Params]) -> list[str]:
    """Finds the names that vary.

    It ignores differences that come only from two agents' defaults or their different names.
    """
    chosen = {name for config in configs.values() for name in leaves(config.identity)} | {"agent", "trainer"}

    def varies(name: str) -> bool:
        texts = {key: canonical(values[key][name]) if name in values[key] else None for key in configs}
        if name in chosen and len(set(texts.values()) - {None}) > 1:
            return True
        pairs = {(configs[key].trainer.name, text) for key, text in texts.items()}
        return len(pairs) > len({trainer for trainer, _ in pairs})

    return list(filter(varies, dict.fromkeys(name for flat in values.values() for name in flat)))


def _texts(values: Iterable[Any], short: bool, near: float | None = None) -> dict[str, str]:
    """Each distinct value's text, with as few digits as keep them apart. A search's own values get fewer."""
    distinct = {canonical(value): value for value in values}
    tiny = any(isinstance(value, float) and 0 < abs(value) < 0.001 for value in distinct.values())
    plain_from = 0.01 if tiny else 0.001  # beside 3e-4, write 1e-3
    lead = {key: _digits_shared(value, near) for key, value in distinct.items()}
    texts = {key: value_text(value, lead[key] + (3 if short else 6), plain_from) for key, value in distinct.items()}
    for digits in (4, 6, None) if short else (None,):
        uses = Counter(texts.values())
        alike = [key for key in texts if uses[texts[key]] > 1]
        texts |= {key: value_text(distinct[key], digits and lead[key] + digits, plain_from) for key in alike}
    return texts


def _digits_shared(value: Any, near: float | None) -> int:
    """Counts the leading digits that only say that the value is close to `near`: three for 0.99962 and 1."""
    if not near or not is_plottable(value) or value in (0, near):
        return 0
    return max(0, math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(value - near))))


def is_plottable(value: Any) -> TypeGuard[float]:
    """Whether the value is a number that an axis can show."""
    return is_number(value) and abs(value) < 1e300


def compact_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def value_text(value: Any, digits: int | None = 6, plain_from: float = 0.001) -> str:
    """A value as one would write it in a sweep file."""
    if isinstance(value, float):
        rounded = float(f"{value:.{digits}g}" if digits and abs(value) < 10**digits else value)
        if 0 < abs(rounded) < plain_from and digits:
            return re.sub(r"\.?0*e-0?", "e-", f"{rounded:.{digits}e}")
        return repr(rounded)
    if isinstance(value, str) and not re.fullmatch(r"true|false|null|[-+.\d][\d.eE+-]*|\[.*\]|\s*", value):
        return printable(value)
    return printable(compact_json(value))


def printable(text: str) -> str:
    """Escapes line breaks and control codes, so that a terminal shows them and doesn't obey them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_yaml(trainer: Trainer, params: Params) -> str:
    """Lines to paste into a sweep file, which load as exactly these values."""
    return dump(({"agent": trainer.name} if trainer.traits.catalogued else {}) | {"params": params})
