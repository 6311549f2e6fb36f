"""Plain data as readable YAML that is read back to the same values and types."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from sweep.files import encodable
from sweep.search_spaces.scalars import DOUBTFUL_WORDS, TYPOGRAPHIC, resolve, spell

_EMITTER = getattr(yaml, "CBaseDumper", yaml.BaseDumper)
_ONE_LINE_ENTRIES = {"configs", "include", "exclude", "overrides", "space", "require"}
_ONE_LINE_EACH = {"params", "derived", "grid", "vary"}


def dump(document: Mapping[str, Any]) -> str:
    events = [
        yaml.StreamStartEvent(),
        yaml.DocumentStartEvent(explicit=False),
        *_events(document, None, inline=False),
        yaml.DocumentEndEvent(explicit=False),
        yaml.StreamEndEvent(),
    ]
    # A Python string may hold bytes of a file name that are not UTF-8. libyaml can't escape those; PyYAML can.
    texts = "".join(event.value for event in events if isinstance(event, yaml.ScalarEvent))
    emitter = _EMITTER if encodable(texts) == texts else yaml.BaseDumper
    return str(yaml.emit(events, Dumper=emitter, allow_unicode=True, width=10**6))


def _events(value: Any, key: str | None, inline: bool) -> Iterator[yaml.Event]:
    inner = inline or key in _ONE_LINE_ENTRIES | _ONE_LINE_EACH
    if isinstance(value, Mapping):
        yield yaml.MappingStartEvent(None, None, True, flow_style=inline)
        for name, item in value.items():
            yield _scalar(name)
            yield from _events(item, name, inner)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list | tuple):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=inline or key not in _ONE_LINE_ENTRIES)
        for item in value:
            yield from _events(item, None, inline=True)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: Any) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, False), spell(value))
    # The emitter quotes what YAML's syntax requires. We also quote text that our reader would not read as text.
    plain = isinstance(resolve(value), str) and value not in {*DOUBTFUL_WORDS, "<<"} and "," not in value
    return yaml.ScalarEvent(None, None, (plain and not TYPOGRAPHIC.search(value), True), value)
