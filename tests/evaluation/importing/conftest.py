import json

import pytest

from babblelab.evaluation.importing import ImportOptions, read_responses


@pytest.fixture
def importer(tmp_path):
    """A function that writes text or JSON records to a file, and reads it with the given `ImportOptions`."""

    def import_content(content, file_name="export.csv", **options):
        path = tmp_path / file_name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return read_responses(path, ImportOptions(**options))

    return import_content
