"""The dialects of VocalTractLab's speaker files, and their conversion to that of the installed library.

The VocalTractLab application (2.3 and 2.4) identifies a glottis parameter by its index and stores its
`value`. The library in vocaltractlab-cython identifies it by a short name, stores it as `neutral`, and needs
a unit and a description for every parameter. It implements the geometric glottis of 2019, not that of 2025.
"""

import logging
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from babblelab.learner.controls import GLOTTIS_CONTROLS, TRACT_CONTROLS

logger = logging.getLogger(__name__)

GEOMETRIC_GLOTTIS = "Geometric glottis"
GEOMETRIC_GLOTTIS_TYPES = (GEOMETRIC_GLOTTIS, "Geometric glottis 2019")  # version 2.4 renamed it
GLOTTIS_MODELS_XPATH = "glottis_models/glottis_model"
DEFAULT_MAX_NASAL_PORT_AREA_CM2 = "2.0"  # as in JD3
CONTROLS_XPATH = "vocal_tract_model/anatomy/param"


class UnsupportedSpeakerError(Exception):
    """A speaker file needs a model that is unavailable. The message continues a sentence about the file."""


def get_selected_glottis(root: Element) -> Element:
    """Return the selected `<glottis_model>` of a speaker. Raise `ValueError` unless there is exactly one."""
    models = root.findall(f"{GLOTTIS_MODELS_XPATH}[@selected='1']")
    if len(models) != 1:
        raise ValueError(f'{len(models)} <glottis_model> elements have selected="1"; expected 1')
    return models[0]


def convert_speaker(xml: str, template_xml: str, name: str, allow_any_glottis: bool = False) -> str:
    """Return a speaker file in the library's dialect. A file that is already in it is returned unchanged.

    Args:
        xml: The text of the file.
        template_xml: A speaker in the library's dialect, which supplies units and descriptions.
        name: The file's name in log messages.
        allow_any_glottis: Whether a file in the library's dialect may select a self-oscillating glottis.

    Raises:
        UnsupportedSpeakerError: The file has another tract model, or selects an unsupported glottis model.
        ValueError: An element or attribute is missing or invalid.
        xml.etree.ElementTree.ParseError: `xml` is malformed.
    """
    root, template = ElementTree.fromstring(xml), ElementTree.fromstring(template_xml)
    if root.tag != "speaker":
        raise ValueError(f"the root element is <{root.tag}>; expected <speaker>")
    controls = root.findall(CONTROLS_XPATH)
    _check_tract_controls([control.get("name", "") for control in controls])
    is_native = all("unit" in control.attrib for control in controls) and root.find(".//*[@abbr]") is None
    glottis_type = get_selected_glottis(root).get("type")
    native_types = [model.get("type") for model in template.findall(GLOTTIS_MODELS_XPATH)]
    if not (is_native and allow_any_glottis and glottis_type in native_types):
        _check_glottis_type(root, is_implemented=glottis_type in native_types)
    if is_native and glottis_type in native_types:
        return xml

    if ignored_features := _convert_tract(root, template):
        logger.warning(
            "%s: ignoring %s, which the installed VocalTractLab does not model.",
            name,
            ", ".join(ignored_features),
        )
    glottis = _convert_glottis(get_selected_glottis(root), get_selected_glottis(template))
    root.findall("glottis_models")[0][:] = [glottis]
    return ElementTree.tostring(root, "unicode")


def _check_tract_controls(names: list[str]) -> None:
    if not names:
        raise ValueError(f"there is no element at {CONTROLS_XPATH}")
    if tuple(names[: len(TRACT_CONTROLS)]) != TRACT_CONTROLS:
        raise UnsupportedSpeakerError(
            f"has the tract controls {' '.join(names)}. Only the tract model of VocalTractLab 2.3 and later "
            f"is supported, whose controls are {' '.join(TRACT_CONTROLS)}."
        )


def _check_glottis_type(root: Element, is_implemented: bool) -> None:
    """Reject any glottis but the geometric one. Substituting it would change the voice without consent."""
    glottis_type = get_selected_glottis(root).get("type")
    if glottis_type in GEOMETRIC_GLOTTIS_TYPES:
        return
    reason = "babblelab does not control" if is_implemented else "vocaltractlab-cython does not implement"
    file_types = [model.get("type") for model in root.findall(GLOTTIS_MODELS_XPATH)]
    if alternative := next((name for name in file_types if name in GEOMETRIC_GLOTTIS_TYPES), None):
        advice = (
            f'Its model {alternative!r} is supported: in a copy of the file, set selected="1" on that '
            f'<glottis_model> and selected="0" on {glottis_type!r}.'
        )
    else:
        advice = f"It lacks the supported model, {' or '.join(map(repr, GEOMETRIC_GLOTTIS_TYPES))}."
    raise UnsupportedSpeakerError(f"selects the glottis model {glottis_type!r}, which {reason}. {advice}")


def _convert_tract(root: Element, template: Element) -> list[str]:
    """Convert the tract model in place, and return the features that the library lacks."""
    anatomy, template_anatomy = (tree.findall("vocal_tract_model/anatomy")[0] for tree in (root, template))
    controls = anatomy.findall("param")
    for control, template_control in zip(controls, template_anatomy.findall("param"), strict=False):
        control.attrib = {
            key: template_control.attrib[key] for key in ("unit", "description")
        } | control.attrib
    for parent in (anatomy, *root.findall("vocal_tract_model/shapes/shape")):
        parent[:] = [child for child in parent if child.tag != "param" or child.get("name") in TRACT_CONTROLS]
    for velum in anatomy.findall(
        "velum"
    ):  # version 2.4 omits max_nasal_port_area, which the library requires
        velum.attrib = {"max_nasal_port_area": DEFAULT_MAX_NASAL_PORT_AREA_CM2} | velum.attrib
    known_tags = {element.tag for element in template_anatomy.iter()}
    return [
        *(f"<{element.tag}>" for element in anatomy.iter() if element.tag not in known_tags),
        *(f"the control {control.get('name')}" for control in controls[len(TRACT_CONTROLS) :]),
    ]


def _convert_glottis(source: Element, template: Element) -> Element:
    """Copy the fold dimensions and the shapes of `source` into `template`, and return it."""
    for parameter in template.findall("static_params/param"):
        xpath = f"static_params/param[@index='{parameter.attrib['index']}']"
        attributes = next((element.attrib for element in source.findall(xpath)), {})
        if (value := attributes.get("value", attributes.get("neutral"))) is None:
            raise ValueError(f"the selected glottis model has no value at {xpath}")
        parameter.set("neutral", value)

    # Version 2.4 dropped the last control, the aspiration strength, which then keeps its neutral value.
    neutral_values = {
        control.attrib["name"]: control.attrib["neutral"]
        for control in template.findall("control_params/param")
    }
    names_by_index = {str(index): name for index, name in enumerate(GLOTTIS_CONTROLS)}
    shapes = template.findall("shapes")[0]
    shapes.clear()
    for source_shape in source.findall("shapes/shape"):
        values = {
            names_by_index.get(element.get("index", ""), element.get("name")): element.get("value")
            for element in source_shape
        }
        shape = ElementTree.SubElement(shapes, "shape", source_shape.attrib)
        for name, neutral_value in neutral_values.items():
            ElementTree.SubElement(shape, "control_param", name=name, value=values.get(name) or neutral_value)
    return template
