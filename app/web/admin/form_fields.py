"""The fields of the study form, which are derived from the JSON schema of the settings model.

A field's label and hint are its `Field(title=, description=)`, or else its humanised key. The labels of a
`Literal`'s values can be given as `json_schema_extra={"option_labels": {...}}`.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema

from babblelab.app.studies.revisions import FACTOR_KEYS
from babblelab.app.studies.settings import StudySettings
from babblelab.app.tasks import HEADPHONE_SCREENS, TASKS

# `rows` is a list, and `mapping` a table with free keys, of a nested field. `lines` is a list of scalars.
# `json` is any other type, such as a union of a string and a table.
type FieldKind = Literal[
    "table", "rows", "mapping", "boolean", "number", "line", "markdown", "choice", "choices", "lines", "json"
]
type JsonSchema = dict[str, Any]

MIN_MARKDOWN_LENGTH = 10_000  # a string with a higher `maxLength` is Markdown
SCALAR_TYPES = ("string", "integer", "number")
UNITS = {"s": "s", "ms": "ms", "db": "dB", "hz": "Hz"}
SPELLINGS = {
    word.lower(): word
    for word in ("ABX", "AXB", "XAB", "AX", "ISI", "MUSHRA", "SNR", "URL", "MOS", "ACR", "DCR", "CCR")
}
TASK_LABELS = {"choice": "Multiple choice", "huggins": "Huggins pitch"}
REGISTRIES: dict[str, dict[str, Any]] = {
    "tasks": TASKS,
    "screens": HEADPHONE_SCREENS,
}  # by the key that lists them
SECTION_LABELS = {
    "welcome": "Welcome page",
    "recording": "Read-aloud recording",
    "volume": "Volume adjustment",
    "headphones": "Headphone screens",
    "catch": "Catch trials",
    "exits": "Exit pages and completion codes",
}


@dataclass(frozen=True)
class FormField:
    """One key of a study file.

    Attributes:
        key: The key in its table. It is empty in the element of `rows` or of a `mapping`.
        kind: The type of control.
        label: The name that the researcher sees.
        hint: An explanation.
        default: The value when the field is left blank, or None.
        has_inherited_default: Whether `default` comes from the enclosing table's default, not from the key's.
        is_optional: Whether the value can be None.
        options: The label of each value of a `choice` or of `choices`.
        option_hints: An explanation of some of those values.
        children: The keys of a `table`, or the element of `rows` or of a `mapping`.
        task_names: The tasks that use this key. It is empty if the key always applies.
    """

    key: str
    kind: FieldKind
    label: str
    hint: str = ""
    default: Any = None
    has_inherited_default: bool = False
    is_optional: bool = False
    options: dict[Any, str] = field(default_factory=dict)
    option_hints: dict[Any, str] = field(default_factory=dict)
    children: tuple[FormField, ...] = ()
    task_names: tuple[str, ...] = ()

    @property
    def row_label(self) -> str:
        """The noun for one entry of `rows` or of a `mapping`."""
        label = self.children[0].label if self.kind == "rows" else self.label.removesuffix("s")
        return label[:1].lower() + label[1:]


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # so that a title is present only if the model sets one


@cache
def build_form_fields(model: type[StudySettings]) -> FormField:
    """Return the top-level table of a study file."""
    schema = model.model_json_schema(schema_generator=_SchemaGenerator)
    root = _build_field("", schema, schema.get("$defs", {}), None, "")
    return replace(root, children=tuple(_complete_top_level_field(child) for child in root.children))


def humanise_key(key: str) -> str:
    """Convert a key such as `lead_in_ms` to a label such as "Lead in (ms)"."""
    words = [SPELLINGS.get(word, word) for word in key.split("_")]
    if len(words) > 1 and words[-1] in UNITS:
        words[-1] = f"({UNITS[words[-1]]})"
    label = " ".join(words)
    return label[:1].upper() + label[1:]


def _resolve_schema(schema: JsonSchema, definitions: JsonSchema) -> tuple[JsonSchema, bool]:
    """Follow references and remove None from a union. Also return whether the union had None."""
    if "$ref" in schema:
        return _resolve_schema(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" not in schema:
        return schema, False
    members = [member for member in schema["anyOf"] if member.get("type") != "null"]
    resolved_schema = _resolve_schema(members[0], definitions)[0] if len(members) == 1 else {}
    return resolved_schema, len(members) < len(schema["anyOf"])


def _build_field(
    key: str, declaration: JsonSchema, definitions: JsonSchema, inherited_default: Any, default_label: str
) -> FormField:
    schema, is_optional = _resolve_schema(declaration, definitions)
    default = declaration.get("default") if inherited_default is None else inherited_default
    label = declaration.get("title", default_label)
    leaf = FormField(
        key=key,
        kind="json",
        label=label,
        hint=declaration.get("description", ""),
        default=default,
        has_inherited_default=default != declaration.get("default"),
        is_optional=is_optional,
    )
    if "properties" in schema:
        children = tuple(
            _build_field(name, child, definitions, (default or {}).get(name), humanise_key(name))
            for name, child in schema["properties"].items()
        )
        return replace(leaf, kind="table", children=children)
    if key in REGISTRIES and schema.get("type") == "array":
        return _offer_registry(leaf, REGISTRIES[key])
    if options := _list_options(schema, declaration):
        return replace(leaf, kind="choice", options=options)
    if schema.get("type") == "boolean":
        options = {True: "Yes", False: "No"}
        return replace(leaf, kind="choice" if is_optional else "boolean", options=options)
    if schema.get("type") == "string":
        return replace(leaf, kind="markdown" if schema.get("maxLength", 0) > MIN_MARKDOWN_LENGTH else "line")
    if schema.get("type") in SCALAR_TYPES:
        return replace(leaf, kind="number")
    element = (
        schema.get("items") or schema.get("additionalProperties") or schema.get("prefixItems", [None])[0]
    )
    if not isinstance(element, dict):
        return leaf
    element_schema = _resolve_schema(element, definitions)[0]
    if schema["type"] == "array" and (options := _list_options(element_schema, declaration)):
        return replace(leaf, kind="choices", options=options)
    if schema["type"] == "array" and element_schema.get("type") in SCALAR_TYPES:
        return replace(leaf, kind="lines")
    element_label = label.removesuffix("s") if label.endswith("s") else "Entry"
    child = _build_field("", element, definitions, None, element_label)
    return replace(leaf, kind="rows" if schema["type"] == "array" else "mapping", children=(child,))


def _list_options(schema: JsonSchema, declaration: JsonSchema) -> dict[Any, str]:
    values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    labels = declaration.get("option_labels", {})
    return {value: labels.get(value) or humanise_key(str(value)) for value in values}


def _complete_top_level_field(form_field: FormField) -> FormField:
    """Add what the schema lacks to a top-level field: labels, and the keys that tasks own."""
    form_field = replace(form_field, label=SECTION_LABELS.get(form_field.key, form_field.label))
    if form_field.key in FACTOR_KEYS:  # pydantic omits the titles of a dictionary's values
        (levels,) = form_field.children
        levels = replace(levels, label="Levels", children=(replace(levels.children[0], label="Sets"),))
        return replace(form_field, children=(levels,))
    if form_field.key == "messages":
        return replace(form_field, children=(replace(form_field.children[0], label="Replacement"),))
    owners = {name: task for name, task in TASKS.items() if task.settings_table == form_field.key}
    if form_field.key not in StudySettings.model_fields:
        return replace(form_field, task_names=tuple(owners))
    children = [
        replace(
            child,
            task_names=tuple(
                name for name in owners if child.key in owners[name].settings_class.model_fields
            ),
        )
        for child in form_field.children
    ]
    return replace(form_field, children=tuple(children))


def _offer_registry(form_field: FormField, registry: dict[str, Any]) -> FormField:
    options = {name: TASK_LABELS.get(name) or humanise_key(name) for name in registry}
    hints = {
        name: (type(task).__doc__ or "").partition("\n")[0].replace("`", "")
        for name, task in registry.items()
    }
    return replace(form_field, kind="choices", options=options, option_hints=hints)
