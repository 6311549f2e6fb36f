"""The JSON Schema of a sweep file, for editors. Running this module rewrites `SCHEMA_FILE`."""

import json
from types import NoneType
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sweep.search_spaces.structure import SCHEMA_FILE, FileKeys

_JSON_TYPES: dict[Any, str] = {dict: "object", list: "array", str: "string", NoneType: "null"}


class _SweepFileSchema(GenerateJsonSchema):
    """Adds the shorthands that a sweep file allows to the schema that pydantic generates."""

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        generated = super().dataclass_schema(schema)
        keys = {name: _as_key(generated["properties"][name]) for name in schema["cls"].declared()}
        required = {"required": generated["required"]} if "required" in generated else {}
        return {"type": "object", "properties": keys, "additionalProperties": False} | required

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        """One item alone is a list of one, unless the list has a fixed length."""
        array = super().tuple_schema(schema)
        if pair := array.pop("prefixItems", None):  # draft 7 calls them items
            return array | {"items": pair}
        return {"anyOf": [array, array.get("items") or {"not": {"type": "array"}}]}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Describes `either`."""
        (kind, then), (_, otherwise) = schema["choices"].items()
        branches = {"then": self.generate_inner(then), "else": self.generate_inner(otherwise)}
        return {"if": {"type": _JSON_TYPES[kind]}} | branches


def _as_key(generated: JsonSchemaValue) -> JsonSchemaValue:
    """Lets the key be null. Its default goes into its description, which editors show."""
    kind = {name: value for name, value in generated.items() if name not in ("title", "description", "default")}
    kinds = [each for each in kind.get("anyOf", [kind]) if each != {"type": "null"}]
    default = generated.get("default")
    stated = "" if default is None else f" Default: {json.dumps(default)}."
    return {"description": generated["description"] + stated, "anyOf": [*kinds, {"type": "null"}]}


def json_schema() -> str:
    """Returns the text that `SCHEMA_FILE` should hold."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "rl-sweep sweep file"}
    schema = TypeAdapter(FileKeys).json_schema(schema_generator=_SweepFileSchema)
    # A group's keys are the file's own, so the schema states them once.
    group = schema["$defs"]["GroupKeys"]
    group["properties"] = {name: {"$ref": f"#/properties/{name}"} for name in group["properties"]}
    return json.dumps(header | schema, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json_schema(), encoding="utf-8")
