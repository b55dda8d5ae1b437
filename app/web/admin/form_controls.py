"""Binding the study form's fields to values: what each control displays, and the settings that it submits.

A control's name is the dotted path of its key, with a token for each row. A control that a request omits,
or whose text is unchanged, keeps its base value exactly. Checkboxes and rows have a hidden input of the same
name, so that an empty selection differs from an omission.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from babblelab.app.config_files import MAX_ENTRY_COUNT, format_key
from babblelab.app.studies.revisions import KeyPath, is_revisable
from babblelab.app.web.admin.form_fields import FormField

type FormData = Mapping[str, list[str]]

TEXT_KINDS = ("line", "markdown")
ROW_TOKEN_PATTERN = re.compile(r"\w{1,20}", re.ASCII)
KEY_PATTERN = re.compile(r"`([^`\n]+)`")
LAST_KEY_PART_PATTERN = re.compile(r"(\.[^.\[]*|\[\d+\])$")
# A final sentence that explains TOML syntax, which does not apply to the form.
SYNTAX_ADVICE_PATTERN = re.compile(r"(?<=[.?]) (Add|Name) [^`]*\w = [\"\[].*")


@dataclass
class FormControl:
    """A field with its value.

    Attributes:
        form_field: The field.
        name: The name of the HTML input.
        path: The location of the value in a study file.
        full_label: The label, preceded by those of the enclosing tables.
        is_locked: Whether listeners have begun, and the value is not revisable.
        value: The value to validate, or None to omit the key.
        texts: The text of the input, or the selected options.
        children: The controls of a table's keys, or of the rows.
        row_template: The blank row that the page's script copies.
        row_token: The part of `name` that identifies a row.
        row_key: The key of a row in a mapping.
        errors: The messages to show beside the control.
    """

    form_field: FormField
    name: str
    path: KeyPath
    full_label: str
    is_locked: bool = False
    value: Any = None
    texts: list[str] = field(default_factory=list)
    children: list[FormControl] = field(default_factory=list)
    row_template: FormControl | None = None
    row_token: str = ""
    row_key: str = ""
    errors: list[str] = field(default_factory=list)

    def iterate_controls(self) -> Iterator[FormControl]:
        """Yield this control and all those inside it."""
        yield self
        for child in self.children:
            yield from child.iterate_controls()

    @property
    def has_errors(self) -> bool:
        """Whether this control or one inside it has an error."""
        return any(control.errors for control in self.iterate_controls())


@dataclass(frozen=True)
class FormBinder:
    """Builds controls from `form_data`. If `is_locked`, the data of locked controls are ignored."""

    form_data: FormData
    is_locked: bool = False

    def bind_form(self, root_field: FormField, base_values: dict[str, Any]) -> FormControl:
        """Return the control of the whole form. The tables of unselected tasks keep their base values."""
        root = self._bind(FormControl(root_field, "", (), ""), base_values)
        for control in root.children:
            task_names = control.form_field.task_names
            if task_names and set(task_names).isdisjoint(root.value.get("tasks", ())):
                root.value.pop(control.name, None)
                root.value |= {key: base_values[key] for key in base_values.keys() & {control.name}}
        return root

    def _bind(self, control: FormControl, base_value: Any) -> FormControl:
        kind = control.form_field.kind
        if kind == "table":
            return self._bind_table(control, base_value)
        control.is_locked = self.is_locked and not is_revisable(control.path, "" if kind in TEXT_KINDS else 0)
        submitted_texts = None if control.is_locked else self.form_data.get(control.name)
        if kind in ("rows", "mapping"):
            return self._bind_rows(control, base_value, submitted_texts)
        control.texts, control.value = _format_texts(control.form_field, base_value), base_value
        if submitted_texts is not None:
            texts = _normalise_texts(control.form_field, submitted_texts)
            if texts != _normalise_texts(control.form_field, control.texts):
                control.texts, control.value = texts, _parse_texts(control.form_field, texts)
        return control

    def _bind_table(self, control: FormControl, base_value: dict[str, Any] | None) -> FormControl:
        table_field = control.form_field
        for child_field in table_field.children:
            key = child_field.key
            name, label = f"{control.name}.{key}", f"{control.full_label}: {child_field.label}"
            if not control.name:
                name, label = key, child_field.label
            child_value = (base_value or {}).get(key)
            if base_value is None and not table_field.is_optional:
                child_value = child_field.default
            child = FormControl(child_field, name, (*control.path, key), label)
            control.children.append(self._bind(child, child_value))
        values = {child.form_field.key: child.value for child in control.children if child.value is not None}
        control.value = None if table_field.is_optional and not any(values.values()) else values
        return control

    def _bind_rows(self, control: FormControl, base_value: Any, tokens: list[str] | None) -> FormControl:
        is_mapping = control.form_field.kind == "mapping"
        base_pairs = (base_value or {}).items() if is_mapping else (("", row) for row in base_value or ())
        base_rows = {str(index): pair for index, pair in enumerate(base_pairs)}
        tokens = list(
            base_rows if tokens is None else dict.fromkeys(filter(ROW_TOKEN_PATTERN.fullmatch, tokens))
        )
        for index, token in enumerate(tokens[: MAX_ENTRY_COUNT + 1]):
            key, row_value = base_rows.get(token, ("", None))
            if not control.is_locked:
                key = self.form_data.get(f"{control.name}.{token}:key", [key])[0].strip()
            row = _create_row(control, token, key if is_mapping else index)
            if is_mapping and (not key or key in (other.row_key for other in control.children)):
                row.errors.append(f"Each entry of “{control.full_label}” needs a name of its own.")
            control.children.append(self._bind(row, row_value))
        if not control.is_locked:
            template = _create_row(control, f"__{len(control.path)}__", "" if is_mapping else 0)
            control.row_template = FormBinder({})._bind(template, None)
        values = [row.value for row in control.children]
        keys = [row.row_key for row in control.children]
        control.value = dict(zip(keys, values, strict=True)) if is_mapping else values
        if not values and control.form_field.is_optional:
            control.value = None
        return control


def describe_error(root: FormControl, message: str) -> tuple[str, str]:
    """Return the name of the control that an error concerns, or "", and the message with labels for keys."""
    controls = {format_key(control.path): control for control in root.iterate_controls() if control.path}
    named_controls: list[FormControl] = []

    def replace_key(match: re.Match[str]) -> str:
        if named_controls and (child := controls.get(f"{format_key(named_controls[0].path)}.{match[1]}")):
            return f"“{child.form_field.label}”"
        if message[: match.start()].endswith("Did you mean "):  # a value, not a key
            return f"“{match[1]}”"
        key, _, value = match[1].partition(" = ")
        while key not in controls and (parent_key := LAST_KEY_PART_PATTERN.sub("", key)) != key:
            key = parent_key
        if key not in controls:
            return match[0]
        control = controls[key]
        if key == "stimuli":  # the sets of factors and tasks are also read under this key
            control = _find_naming_control(root, message) or control
        named_controls.append(control)
        return f"“{control.full_label}”" + (f" to {value}" if value else "")

    text = SYNTAX_ADVICE_PATTERN.sub("", KEY_PATTERN.sub(replace_key, message))
    return named_controls[0].name if named_controls else "", text


def _find_naming_control(root: FormControl, message: str) -> FormControl | None:
    """Return the first list that contains the set which `message` is about."""
    return next(
        (
            control
            for control in root.iterate_controls()
            if control.form_field.kind == "lines"
            and any(f" names {name!r}" in message for name in control.value or ())
        ),
        None,
    )


def _create_row(control: FormControl, token: str, key: str | int) -> FormControl:
    label = f"{control.full_label} {key + 1}" if isinstance(key, int) else f"{control.full_label}: {key}"
    row = FormControl(control.form_field.children[0], f"{control.name}.{token}", (*control.path, key), label)
    row.row_token, row.row_key = token, key if isinstance(key, str) else ""
    return row


def format_scalar(value: Any) -> str:
    """Return the text of an input that holds `value`."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False
    )


def _format_texts(form_field: FormField, value: Any) -> list[str]:
    if form_field.kind == "choices":
        return list(map(format_scalar, value or ()))
    if form_field.kind == "boolean":
        return ["true"] if value else []
    return [
        "\n".join(map(format_scalar, value or ())) if form_field.kind == "lines" else format_scalar(value)
    ]


def _normalise_texts(form_field: FormField, texts: list[str]) -> list[str]:
    """Remove what browsers add: CR before LF, and the hidden input of checkboxes."""
    if form_field.kind == "boolean":
        return ["true"] if any(texts) else []
    if form_field.kind == "choices":
        # The hidden input lists the options in the order in which they were selected.
        order = texts[0].split(":")[1:] if texts else []
        selected_texts = [text for text in texts if text and not text.startswith(":")]
        return list(dict.fromkeys([*(text for text in order if text in selected_texts), *selected_texts]))
    return [re.sub(r"\r\n?", "\n", texts[-1]).replace("\0", "").strip()]


def _parse_texts(form_field: FormField, texts: list[str]) -> Any:
    """Convert an input's text as far as needed for pydantic, which reports what is invalid."""
    options = {format_scalar(value): value for value in form_field.options}
    if form_field.kind == "boolean":
        return bool(texts)
    if form_field.kind == "choices":
        return [options.get(text, text) for text in texts]
    if not (text := texts[0]) and form_field.is_optional:
        return None
    if form_field.kind == "lines":
        return [line.strip() for line in text.split("\n") if line.strip()]
    if not text and form_field.kind != "markdown":
        return form_field.default if form_field.has_inherited_default else None
    if form_field.kind == "json" and text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return options.get(text, text)
