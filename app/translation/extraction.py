"""Extracting the messages from the source code. Run this module to update the template and the catalogues."""

from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir

from babblelab.app.translation.catalogues import (
    TEMPLATE_HEADER,
    TEMPLATE_PATH,
    create_catalogue,
    format_catalogue,
    parse_catalogue,
)
from babblelab.app.translation.languages import LOCALE_DIRECTORY

SOURCE_DIRECTORY = Path(__file__).parents[1]
METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract"), ("**.js", "javascript")]
KEYWORDS = {"_": None, "gettext": None, "N_": None, "ngettext": (1, 2), "N_plural": (1, 2)}


def extract_template() -> Catalog:
    """Return the messages that the Python modules, templates and scripts mark."""
    template = create_catalogue(None, TEMPLATE_HEADER)
    for path, _, message_id, comments, _ in extract_from_dir(
        SOURCE_DIRECTORY,
        METHODS,
        {"**.html": {"silent": "false"}},
        KEYWORDS,
        comment_tags=["Translators:"],
        strip_comment_tags=True,
    ):
        template.add(message_id, locations=[(Path(path).as_posix(), 0)], auto_comments=comments)
    return template


def update_catalogues() -> None:
    """Rewrite the template, and give each shipped catalogue an empty entry for every new message."""
    template = extract_template()
    TEMPLATE_PATH.write_bytes(format_catalogue(template))
    for path in LOCALE_DIRECTORY.glob("*.po"):
        catalogue = parse_catalogue(path.read_text(encoding="utf-8"))
        catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
        path.write_bytes(format_catalogue(catalogue))


if __name__ == "__main__":
    update_catalogues()
