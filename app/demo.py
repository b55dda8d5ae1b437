"""`babblelab demo`: learning, recognition, a report and a listening study, on four words."""

import logging
from pathlib import Path

from babblelab.app.home import Home
from babblelab.app.studies.create import create_study
from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.recogniser import create_recogniser
from babblelab.evaluation.reporting import report
from babblelab.learner.learning import learn
from babblelab.stimuli.files import check_output_directory, write_file

logger = logging.getLogger(__name__)

WORDS = ("bead", "bad", "dad", "good")
STUDY_FILE_MARKER = "# A listening test of the words that `babblelab demo` learned."
STUDY_FILE_TEXT = f"""\
{STUDY_FILE_MARKER}
name = "demo"
stimuli = ["learned"]
tasks = ["dictation", "choice"]
listeners_per_group = 30
"""


def demo(folder: Path | str = "babblelab-demo") -> Path:
    """Learn four words, transcribe them with Whisper, write the report and create a study.

    Args:
        folder: A new or empty directory, or that of an earlier demo, which is then resumed.

    Returns:
        The service's data directory, for `Home`.

    Raises:
        InputError: The directory has other contents, or Whisper cannot be downloaded.
    """
    directory = Path(folder)
    study_path, set_directory, data_directory = (
        directory / name for name in ("study.toml", "learned", "service")
    )
    if not (study_path.exists() and study_path.read_bytes().startswith(STUDY_FILE_MARKER.encode())):
        check_output_directory(directory)
    create_recogniser("small")  # a failed download should stop the demo before the learning
    if not study_path.exists():
        write_file(study_path, STUDY_FILE_TEXT.encode())

    logger.info("1. Learning %s into %s", ", ".join(WORDS), set_directory)
    learn(WORDS, set_directory)
    logger.info("2. Transcribing with Whisper")
    responses = recognise(set_directory, directory / "responses.csv")
    for target, response in zip(responses["target"], responses["response"], strict=True):
        logger.info("   %-6s transcribed as %r", target, response)
    report_path = report(responses, directory / "report", sets=[set_directory])
    logger.info("3. Report: %s", report_path.resolve().as_uri())
    with Home(data_directory) as home:
        create_study(home, study_path, exist_ok=True)
    logger.info("4. Created a listening study from %s, with its data in %s", study_path, data_directory)
    return data_directory
