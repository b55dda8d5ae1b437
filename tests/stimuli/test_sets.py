import subprocess
import sys

import pytest

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, read_sets, write_manifest


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()


def test_read_set_without_manifest_uses_file_names(tmp_path):
    create_files(tmp_path, "Bad.WAV", "bad_2.flac", "bad (3).m4a", "ice_cream.wav", "7.wav", "12.wav")
    create_files(tmp_path, "._bad.wav", "bad.TextGrid", "notes.txt")
    labels = {(stimulus.text, stimulus.token) for stimulus in read_set(tmp_path)}
    assert labels == {("bad", "1"), ("bad", "2"), ("bad", "3"), ("ice cream", "1"), ("7", "1"), ("12", "1")}
    assert {stimulus.condition for stimulus in read_set(tmp_path)} == {tmp_path.name}


def test_read_set_excel_manifest_is_parsed(tmp_path):
    create_files(tmp_path, "a/1.wav", "2.wav", "unlisted.wav")
    text = (
        "\ufeffPilot;;;\nFile;Text;Phones;Condition;SNR\na\\1.wav;null;n ah1 l;;-5\n;;;;\n2.wav;bed;;child;\n"
    )
    (tmp_path / "Manifest.CSV").write_text(text, encoding="utf-8")
    first, second = read_set(tmp_path)
    assert (first.path, first.text, first.phones) == (tmp_path / "a/1.wav", "null", ("N", "AH1", "L"))
    assert (first.condition, first.extra) == (tmp_path.name, {"SNR": "-5"})
    assert (second.condition, second.phones) == ("child", None)


def test_read_set_single_spreadsheet_serves_as_manifest(tmp_path):
    create_files(tmp_path, "S01.wav", "s02.wav", "empty.csv", "~$list.xlsx")
    (tmp_path / "formants.csv").write_text("file,word,f1\ns01,a,500\ns01,cat,700\n")
    (tmp_path / "list.csv").write_text("File name,Sentence\ns01,A cat.\nS02.WAV,A dog.\n")
    assert [(stimulus.file, stimulus.text) for stimulus in read_set(tmp_path)] == [
        ("S01.wav", "A cat."),
        ("s02.wav", "A dog."),
    ]
    create_files(tmp_path, "s03.wav")
    with pytest.raises(InputError, match="lists 2 of the directory's 3"):
        read_set(tmp_path)
    (tmp_path / "older.tsv").write_text("audio\ttext\ns01\tA rat.\n")
    with pytest.raises(InputError, match=r"both list\.csv and older\.tsv"):
        read_set(tmp_path)


@pytest.mark.parametrize(
    ("files", "table"),
    [
        (("s01.wav", "s02.wav"), "file,Satz\ns01.wav,Eine Katze.\ns02.wav,Ein Hund.\n"),
        (("001.wav", "002.wav"), "Stimulus;Target\n001;cat\n002;dog\n"),
        (("l1_a.wav", "l1_b.wav"), "l1_a\tA cat.\nl1_b\tA dog.\n"),
    ],
)
def test_read_set_list_with_unknown_headings_raises(tmp_path, files, table):
    create_files(tmp_path, *files)
    (tmp_path / "list.csv").write_text(table)
    with pytest.raises(InputError, match=r"list\.csv seems to list .* file and text"):
        read_set(tmp_path)


def test_read_set_beside_measurement_tables_uses_file_names(tmp_path):
    create_files(tmp_path, "bad_1.wav", "bad_2.wav", "bead_1.wav")
    (tmp_path / "f0.csv").write_text("file,sex,f0\nbad_1,m,101\nbad_2,f,190\nbead_1,m,99\n")
    (tmp_path / "heard.csv").write_text(
        "stimulus,target,response\nbad_1.wav,bad,bat\nbad_2.wav,bad,bed\nbead_1.wav,bead,bee\n"
    )
    assert [stimulus.text for stimulus in read_set(tmp_path)] == ["bad", "bad", "bead"]


def test_read_sets_same_directory_name_keeps_conditions_distinct(tmp_path):
    directories = [tmp_path / name for name in ("one/adult", "two/adult", "two/child", "one/adult")]
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
        create_files(directory, "bad.wav")
    conditions = {name: stimuli[0].condition for name, stimuli in read_sets(directories).items()}
    assert conditions == {name: name for name in ("one/adult", "two/adult", "child")}


def test_write_manifest_escapes_formulas_and_round_trips(tmp_path):
    create_files(tmp_path, "a.wav")
    write_manifest(tmp_path, [{"loss": -0.5, "text": "=bad", "file": "a.wav", "phones": ("B", "AE1", "D")}])
    assert (tmp_path / "manifest.csv").read_text() == "file,text,phones,loss\na.wav,'=bad,B AE1 D,-0.5\n"
    (stimulus,) = read_set(tmp_path)
    assert (stimulus.text, stimulus.extra) == ("=bad", {"loss": "-0.5"})
    assert stimulus.loss == -0.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,bad\n\ngone.wav,bed", "row 4: there is no file 'gone.wav'"),
        (f"{'a' * 300},bad", "row 2: there is no file"),
        ("a.wav,", "row 2: the text is missing"),
        ("a.wav,bad,B AX D", "row 2: 'AX'"),
        ("", "lists no stimuli"),
    ],
)
def test_read_set_invalid_manifest_names_row(tmp_path, rows, message):
    create_files(tmp_path, "a.wav")
    (tmp_path / "manifest.csv").write_text(f"file,text,phones\n{rows}")
    with pytest.raises(InputError, match=message):
        read_set(tmp_path)


def test_read_set_not_a_set_names_cause(tmp_path):
    create_files(tmp_path, "woman/bad.wav")
    for path, message in ("", "such as .*woman"), ("woman/bad.wav", "is a file"), ("man", "does not exist"):
        with pytest.raises(InputError, match=message):
            read_set(tmp_path / path)


def test_read_set_natural_recordings_finds_every_word(shared_data):
    recordings = read_set(shared_data / "natural_words" / "british_man")
    assert len({stimulus.text for stimulus in recordings}) == len(recordings) == 13


def test_import_of_base_modules_loads_no_heavy_library():
    script = "import sys; from babblelab.stimuli import audio, lexicon, sets, tables; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "av", "piper_tts", "matplotlib", "torch", "numba", "scipy"}.intersection(modules)


SENTENCE_LIST = "file,text\nkettle.wav,The kettle won\u2019t boil\nrope.wav,Pull the rope\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list.csv", SENTENCE_LIST.encode("cp1252"), "not UTF-8"),
        ("list.csv", SENTENCE_LIST.encode("utf-16"), "not UTF-8"),
        ("list.txt", SENTENCE_LIST.replace(",", "\t").encode("utf-16"), "not UTF-8"),
        ("list.csv", b"\n" * 20_000 + SENTENCE_LIST.encode("cp1252"), "not UTF-8"),
        ("list.csv", b'file,text\nkettle.wav,"Boil it\nrope.wav,Pull it\n', "quotation mark"),
        ("list.csv", b'Pilot,1\nfile,"text\nkettle.wav,Boil it\nrope.wav,Pull it\n', "quotation mark"),
        ("list.csv", b"file,text,text\nkettle.wav,a,b\nrope.wav,c,d\n", "two columns"),
        ("list.xlsx", b"PK damaged", "cannot be read as a workbook"),
        ("list.json", b'[{"file": "kettle.wav", "text": ', "not valid JSON"),
        ("list.csv", SENTENCE_LIST.replace("file,text", "Datei,Satz").encode(), "seems to list"),
        ("list.csv", f"{SENTENCE_LIST}rope.wav,Pull the rope\n".encode(), "seems to list"),
        ("list.txt", b"kettle\tThe kettle boils\nrope\tPull the rope\n", "seems to list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_set_unusable_list_raises(tmp_path, name, content, message):
    create_files(tmp_path, "kettle.wav", "rope.wav", *(f"rope_f{number}.csv" for number in range(25)))
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_set(tmp_path)


def test_read_set_text_files_are_lists_only_if_they_name_recordings(tmp_path):
    create_files(tmp_path, "kettle.wav", "rope.wav")
    (tmp_path / "notes.txt").write_bytes("Recorded in Zürich; rope.wav is noisy.".encode("cp1252"))
    (tmp_path / "words.txt").write_text("kettle\nrope\n")
    assert [stimulus.text for stimulus in read_set(tmp_path)] == ["kettle", "rope"]
    (tmp_path / "list.txt").write_text(SENTENCE_LIST.replace(",", "\t"), encoding="utf-8")
    assert read_set(tmp_path)[1].text == "Pull the rope"
