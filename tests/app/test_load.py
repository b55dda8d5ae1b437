"""Concurrent simulated listeners against gunicorn. The benchmarks run the same scenarios at full size."""

import pytest

from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research.overview import study_status
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import read_export
from tests.app.harness.load import count_lost_and_duplicated, kill_server_under_load
from tests.app.harness.materials import NO_SCREENING, WORDS, write_tone_set
from tests.app.harness.processes import find_free_port, with_database


@pytest.mark.slow
def test_group_assignment_with_simultaneous_arrivals_is_balanced_and_within_quota(home, make_study, server):
    settings = f'{NO_SCREENING}tasks = ["dictation", "choice"]\ntest.trials = 1\nlisteners_per_group = 60'
    for arrival_count, expected_sizes in ((200, [60, 60]), (41, [20, 21])):
        study = make_study(settings, f"for-{arrival_count}")
        outcome = rehearse(home, study, server.url, listeners=arrival_count)
        assert not outcome.errors
        assert outcome.exits["full"] == arrival_count - sum(expected_sizes)
        groups = study_status(home, study, "simulated").groups
        assert sorted(group.counted for group in groups) == expected_sizes
        assert study_status(home, study).standing_counts == {}
        assert read_export(home, study, everything=True) == []


@pytest.mark.slow
def test_server_killed_under_load_stores_each_acknowledged_response_once(home, make_study, tmp_path):
    write_tone_set(tmp_path / "long", WORDS, 12)
    study = make_study(f'stimuli = "long"\n{NO_SCREENING}')
    outcome = kill_server_under_load(home, study, kill_count=2, responses_between_kills=40, listeners=12)
    assert sum(outcome.retry_counts) >= 2
    assert count_lost_and_duplicated(home, outcome) == (0, 0)


@with_database("sqlite")
def test_rehearse_without_server_raises(home, make_study):
    with pytest.raises(InputError, match="Run `babblelab serve`"):
        rehearse(home, make_study(), f"http://127.0.0.1:{find_free_port()}")
