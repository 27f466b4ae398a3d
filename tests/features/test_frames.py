import json
import lzma
import tarfile
from contextlib import contextmanager
from xml.sax.saxutils import escape

import pytest

from eventlens.features.frames.jobs import compute_event_frames, make_frames_job, write_sentences
from eventlens.features.frames.model import DEFAULT_MODEL_PATH, FrameModel
from eventlens.features.frames.training import train_frames
from eventlens.features.settings import FeatureSettings
from eventlens.runtime.errors import EventlensError, InputError
from tests.features.factories import make_document

NAMESPACE = 'xmlns="http://framenet.icsi.berkeley.edu"'


@contextmanager
def start_frames_job(parse, **settings):
    with make_frames_job(FeatureSettings(**settings)).start() as run:

        def find_frames(markup):
            document = make_document(markup)
            return compute_event_frames([document], [parse(document)], run)[0]

        yield find_frames


@pytest.fixture(scope="module")
def find_frames(parse):
    with start_frames_job(parse) as find_frames:
        yield find_frames


@pytest.mark.parametrize(
    ("sentence", "frame"),
    [
        ("Police [arrested] him.", "Arrest"),
        ("The talks [took] place in Rome.", "Event"),
        ("The [ousting] of the mayor was quick.", "Change_of_leadership"),  # backs off to oust.v
        ("They [vandalized] a car.", "Damaging"),  # FrameNet spells it with an s
        ("The storm [stranded] them.", None),  # not the frame of the noun
        ("They [zorbled] it.", None),
        ("[\u200b]", None),
    ],
)
def test_default_model_identifies_frames(find_frames, sentence, frame):
    assert find_frames(sentence) == [frame]


def test_context_disambiguates_frames(find_frames):
    actual = find_frames("He [made] me laugh.|The carpets are [made] in a factory.")
    assert actual == ["Causation", "Manufacturing"]


def test_default_model_is_small_and_credits_framenet():
    assert DEFAULT_MODEL_PATH.stat().st_size < 2_000_000
    assert (
        "CC BY 3.0" in json.loads(lzma.decompress(DEFAULT_MODEL_PATH.read_bytes()))["attribution"]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DEFAULT_MODEL_PATH.read_bytes()[:999], "truncated"),
        (lzma.compress(b'{"format": 2}'), "Upgrade"),
    ],
    ids=["truncated", "newer"],
)
def test_unreadable_model_is_rejected(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(EventlensError, match=message):
        FrameModel.load(tmp_path / "model")


def test_missing_file_error_names_the_setting():
    with pytest.raises(InputError, match=r"features\.semafor"):
        make_frames_job(FeatureSettings(semafor="absent.json"))


@pytest.fixture
def release(tmp_path):
    """A synthetic FrameNet, in which "fired" is Firing with workers and Shooting with rockets."""
    directory = tmp_path / "release"
    (directory / "frame").mkdir(parents=True)
    (directory / "fulltext").mkdir()
    sentences = ""
    for frame, noun in {"Firing": "workers", "Shooting": "rockets"}.items():
        unit = '<lexUnit name="fire [act].v"/>'
        (directory / f"frame/{frame}.xml").write_text(
            f'<frame {NAMESPACE} name="{frame}">{unit}</frame>'
        )
        sentences += (
            f'<sentence><text>They fired {noun} .</text><annotationSet luName="fire.v" '
            f'frameName="{frame}"><layer name="Target"><label start="5" end="9"/></layer>'
            "</annotationSet></sentence>"
        )
    for number in range(5):
        (directory / f"fulltext/{number}.xml").write_text(f"<text {NAMESPACE}>{sentences}</text>")
    return directory


def test_training_uses_context_and_is_deterministic(release, tmp_path, parse):
    metrics = train_frames(release, tmp_path / "model")
    assert (metrics["accuracy"], metrics["most_frequent"], metrics["targets"]) == (100, 50, 10)
    with start_frames_job(parse, frame_model=str(tmp_path / "model")) as find_frames:
        assert find_frames("Rebels [fired] rockets.|Banks [fired] workers.") == [
            "Shooting",
            "Firing",
        ]
    with tarfile.open(tmp_path / "release.tar.xz", "w:xz") as archive:
        archive.add(release, "release")
    train_frames(tmp_path / "release.tar.xz", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("source", ["frame", "frame/Firing.xml"])
def test_invalid_release_error_says_how_to_download_framenet(release, tmp_path, source):
    with pytest.raises(InputError, match=r"nltk\.downloader framenet_v17"):
        train_frames(release / source, tmp_path / "model")


def make_semafor_line(tokens, **frames):
    targets = [
        {"name": name, "spans": [{"start": index, "end": index + 1}]}
        for name, index in frames.items()
    ]
    return json.dumps(
        {"tokens": tokens.split(), "frames": [{"target": target} for target in targets]}
    )


def test_semafor_output_is_aligned_despite_its_tokenization(tmp_path, parse):
    lines = [
        make_semafor_line("It sank .", Sinking=1),
        make_semafor_line(
            "-LRB- AP -RRB- `` We did n't fire , '' he said .", Shooting=7, Saying=11
        ),
    ]
    (tmp_path / "run.json").write_text("\n".join(lines) + "\n")
    with start_frames_job(parse, semafor=str(tmp_path / "run.json")) as find_frames:
        actual = find_frames('(AP) "We [didn\'t] [fire]," he [said].|It [sank].')
    assert actual == [None, "Shooting", "Saying", "Sinking"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"error": "out of memory"}', 'no result for "It sank."'),
        ('{"tokens": ', "line 1 is not SEMAFOR's JSON"),
        (make_semafor_line("It sank .", Sinking=3), "line 1: a target lies outside"),
    ],
)
def test_invalid_semafor_output_raises_input_error(tmp_path, parse, line, message):
    (tmp_path / "run.json").write_text(line)
    with (
        pytest.raises(InputError, match=message),
        start_frames_job(parse, semafor=str(tmp_path / "run.json")) as find_frames,
    ):
        find_frames("It [sank].")


def test_semafor_input_has_one_sentence_per_line(tmp_path):
    write_sentences(tmp_path / "sentences.txt", [make_document("It\r\nsank.|All lived.")])
    assert (tmp_path / "sentences.txt").read_text() == "It sank.\nAll lived.\n"


def test_unit_without_full_text_instances_is_learned_from_definitions(release, tmp_path, parse):
    examples = {
        "Baking": "They <t>toasted</t> the bread.",
        "Praise": "They <t>toasted</t> the bride.",
    }
    for frame, example in examples.items():
        definition = f"<definition>{escape(f'<ex>{example}</ex>')}</definition>"
        (release / f"frame/{frame}.xml").write_text(
            f'<frame {NAMESPACE} name="{frame}">{definition}<lexUnit name="toast.v"/></frame>'
        )
    assert train_frames(release, tmp_path / "model")["targets"] == 10
    with start_frames_job(parse, frame_model=str(tmp_path / "model")) as find_frames:
        assert find_frames("We [toasted] the bride.|We [toasted] the bread.") == [
            "Praise",
            "Baking",
        ]
