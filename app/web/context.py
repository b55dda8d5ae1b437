"""Helpers for all views: the application's `Home`, a per-process study cache, and shared rendering."""

from functools import lru_cache
from typing import Any

from flask import Response, current_app, make_response, render_template
from markdown_it import MarkdownIt
from markupsafe import Markup
from sqlalchemy import bindparam, select

from babblelab.app.database.schema import studies
from babblelab.app.home import Home
from babblelab.app.studies.study import Study, StudyNotFoundError, load_revision
from babblelab.app.translation.translator import Translator

_MARKDOWN_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_SELECT_CURRENT_REVISION = select(studies.c.id, studies.c.revision).filter_by(name=bindparam("name"))
_load_revision = lru_cache(maxsize=32)(load_revision)
_translators: dict[tuple[Home, str], Translator] = {}  # of each study's last use, for when storage fails


def get_home() -> Home:
    """Return the `Home` that the current application serves."""
    return current_app.extensions["home"]


def get_study(name: str, study_id: int | None = None, revision: int | None = None) -> Study:
    """Return a study from the cache, or raise the error that the application turns into a 404.

    Revisions are immutable, so the cache is never stale. Without `revision`, one query finds the current
    one. `study_id` distinguishes a study from a deleted one that had the same name.
    """
    home, name = get_home(), name.lower()
    if study_id is None or revision is None:
        with home.database.open_connection() as connection:
            row = connection.execute(_SELECT_CURRENT_REVISION, {"name": name}).first()
        if row is None or study_id not in (None, row.id):
            raise StudyNotFoundError
        study_id, revision = row.id, row.revision
    if (study := _load_revision(home, study_id, revision)).name != name:
        raise StudyNotFoundError
    _translators[home, name] = study.translator
    return study


@lru_cache(maxsize=256)
def render_markdown(text: str) -> Markup:
    """Convert a researcher's Markdown to HTML. HTML tags are escaped and script links are disabled."""
    return Markup(_MARKDOWN_PARSER.render(text))


def get_last_translator(name: str) -> Translator | None:
    """Return the translator of the study that `get_study` last returned for `name`, without any query."""
    return _translators.get((get_home(), name.lower()))


def render_page(
    template_name: str, translator: Translator, status_code: int = 200, **context: Any
) -> Response:
    """Render a template whose messages `translator` translates."""
    context |= {"translator": translator, "_": translator.gettext, "ngettext": translator.ngettext}
    return make_response(render_template(template_name, **context), status_code)


def render_notice(heading: str, message: str, status_code: int, translator: Translator) -> Response:
    """Render a page that has only a heading and a message, both of which it translates."""
    return render_page("notice.html", translator, status_code, heading=heading, message=message)
