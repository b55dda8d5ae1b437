"""The page on which a researcher checks a study's stimuli, and its findings and estimates."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from babblelab.app import job_queue
from babblelab.app.cli import main
from babblelab.app.job_runner import run_jobs
from babblelab.app.studies import duration, findings
from babblelab.app.studies.checking import check_study
from babblelab.app.studies.revisions import copy_study
from babblelab.app.studies.study import find_study
from babblelab.app.web.admin import stimuli
from tests.app.harness.materials import NO_SCREENING, WORDS, write_tone_set
from tests.app.harness.processes import with_database

PAGE_PATH = "/admin/studies/words/stimuli"
MANIFEST = """file,text,phones,condition
bead_1.wav,bead,B IY1 T,<b>clear
copy.wav,bedd,,clear
clipped.wav,中文,,loud
bed_1.wav,bed,,clear
"""


@pytest.fixture(autouse=True)
def disable_runner(monkeypatch):
    monkeypatch.setattr(job_queue, "start_runner", lambda _home: None)


@pytest.fixture
def faulty_study(make_study, tmp_path):
    """A study with a duplicate, a clipped file, an unlisted file, and a guessed and an unknown word."""
    directory = write_tone_set(tmp_path / "faulty")
    shutil.copy(directory / "bead_1.wav", directory / "copy.wav")
    soundfile.write(directory / "clipped.wav", np.clip(3 * np.sin(np.arange(4000) / 20), -1, 1), 22_050)
    (directory / "manifest.csv").write_text(MANIFEST, encoding="utf-8")
    return make_study(f'stimuli = ["faulty"]\n{NO_SCREENING}')


def list_shown_indices(researcher, query=""):
    return list(map(int, re.findall(r'id="item-(\d+)"', researcher.get(f"{PAGE_PATH}?{query}").text)))


@pytest.mark.slow
@with_database("sqlite")
def test_stimulus_page_after_check_shows_phones_and_findings_of_originals(
    home, faulty_study, researcher, tmp_path, monkeypatch
):
    shutil.rmtree(tmp_path / "faulty")
    for _ in range(2):
        assert "being checked" in researcher.get(PAGE_PATH).text
    assert len(job_queue.list_study_jobs(home, faulty_study.id)) == 1
    run_jobs(home)
    page_text = re.sub(r"\s*<[^>]*>\s*", " ", researcher.get(PAGE_PATH).text)
    for expected_text in (
        *("B IY1 T manifest", "B EH1 D lexicon", "B EH1 D guessed", "unknown word", "&lt;b&gt;clear"),
        *("the same recording as faulty/bead_1.wav", "samples are clipped", "not used: faulty/bid_1.wav"),
    ):
        assert expected_text in page_text
    assert "being checked" not in page_text
    assert researcher.get("/admin/studies/words").status_code == 200
    assert researcher.get(f"{PAGE_PATH}/3.wav").data == (faulty_study.audio_directory / "3.wav").read_bytes()
    assert researcher.get(f"{PAGE_PATH}/4.wav").status_code == 404
    monkeypatch.setattr(stimuli, "PAGE_SIZE", 3)
    for query, expected_indices in {
        "start=-5": [0, 1, 2],
        "start=99": [3],
        "finding=any": [1, 2],
        "finding=clipping": [2],
        "search=CLEAR&finding=any": [1],
        "role=catch": [],
    }.items():
        assert list_shown_indices(researcher, query) == expected_indices
    assert check_study(copy_study(home, faulty_study, "copy")) == check_study(faulty_study)


@with_database("sqlite")
def test_check_study_without_stored_findings_checks_copies(faulty_study):
    (faulty_study.audio_directory / findings.AUDIO_FINDINGS_FILE_NAME).unlink()
    audio_findings = check_study(faulty_study).audio
    assert not audio_findings.is_from_originals
    assert [finding.kind for finding in audio_findings.by_stimulus["faulty/copy.wav"]] == ["duplicate"]


@pytest.mark.slow
def test_correction_with_invalid_phones_keeps_input_and_then_saves(home, faulty_study, researcher):
    def submit_correction(**fields):
        pending_page = researcher.post(f"{PAGE_PATH}/1", **{"stimulus": "faulty/copy.wav"} | fields)
        run_jobs(home)
        return researcher.get(pending_page.request.full_path).text

    page_text = submit_correction(text="bid", phones="B QQ D")
    assert "not an ARPAbet phone" in page_text
    assert 'value="B QQ D"' in page_text
    assert "have changed" in submit_correction(text="bid", phones="", stimulus="faulty/other.wav")
    page_text = submit_correction(text="bid", phones="")
    assert "was saved" in page_text
    assert "B IH1 D" in page_text
    assert "Guessed word" not in page_text
    assert find_study(home, "words").design.items[1].text == "bid"


@with_database("sqlite")
def test_estimate_sessions_counts_trials_and_sums_durations(home, make_study, tmp_path):
    write_tone_set(tmp_path / "long", WORDS[:4], duration_s=1)
    settings = "test = {trials = 3, break_every = 4, lead_in_ms = 500}\ncatch.trials = 2\npractice.trials = 1"
    study = make_study(f'stimuli = ["long"]\ntasks = ["dictation", "choice"]\n{settings}')
    estimates = duration.estimate_sessions(study)
    assert [estimate.tasks for estimate in estimates] == [
        [("dictation", 1, 3, 2, False)],
        [("choice", 1, 3, 2, False)],
    ]
    # Consent and the screen, 4 other pages, and 6 trials of a lead-in, 0.3 to 1 s of sound and a response.
    assert 2 * 60 + 4 * 20 + 6 * 2.8 < estimates[1].duration_s < 2 * 60 + 4 * 20 + 6 * 3.6
    output = CliRunner(env=home.build_environment()).invoke(main, ["study", "show", "words"]).output
    assert re.search(r"choice +30 +choice +4 +1 +3 +2 +4 min", output)
