import inspect

import pytest
from headpose_server.settings import Settings, load_settings

from headpose.cli.commands.serve import serve
from headpose.errors import InputError


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "headpose.toml").write_bytes(text.encode())
        return tmp_path / "headpose.toml"

    return write


def test_every_option_is_a_setting():
    assert set(inspect.signature(serve).parameters) == {*Settings.model_fields, "config"}


def test_defaults_are_private():
    settings = load_settings({})
    assert (settings.host, settings.source, settings.output) == ("127.0.0.1", "auto", None)


def test_flags_beat_the_environment_which_beats_the_file(config, monkeypatch):
    path = config('port = 1\nsmoothing = 2\nsource = "demo"\nloop = true\nhost = "::1"')
    monkeypatch.setenv("HEADPOSE_PORT", "2")
    monkeypatch.setenv("HEADPOSE_SMOOTHING", "3")
    monkeypatch.setenv("HEADPOSE_HOST", "")
    monkeypatch.setenv("HEADPOSE_ALLOW_ORIGIN", "HTTP://a.test:80/, https://b.test:8443")
    flags = {"smoothing": 0.0, "port": None, "loop": False, "allow_origin": []}
    settings = load_settings(flags, path)
    assert (settings.smoothing, settings.port, settings.source) == (0, 2, "demo")
    assert (settings.loop, settings.host) == (True, "::1")
    assert settings.allow_origin == ("http://a.test", "https://b.test:8443")


def test_a_file_as_windows_saves_it_reads_the_same(config):
    typed = config('\ufeffMethod = "Hough"\r\n\r\nno-track = true\r\nopentrack = 4242\r\n')
    assert load_settings({}, typed) == Settings(method="hough", no_track=True, opentrack="4242")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "unknown key 'prot'; did you mean port?"),
        ("[serve]\nport = 1", "unknown key 'serve'"),
        ("port = 1\nPORT = 2", "set twice"),
        ("port = ", "not valid TOML"),
        ("port = " + "[" * 5000, "not valid TOML"),
        ("port = " + "9" * 5000, "not valid TOML"),
        ("port = 70000", "port: Input should be less than"),
        ("port = true", "port: expected a number"),
        ("smoothing = nan", "smoothing: "),
        ('token = ""', "token: expected ASCII"),
        ('allow_origin = ["*"]', "allow_origin: expected an origin"),
        ('allow_host = ["http://desk"]', "allow_host: expected a host name"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named_with_its_cause(config, text, cause):
    with pytest.raises(InputError, match=r"headpose\.toml: ") as caught:
        load_settings({}, config(text))
    assert cause in str(caught.value)


def test_a_bad_variable_is_named_and_a_misspelt_one_pointed_out(monkeypatch, caplog):
    monkeypatch.setenv("HEADPOSE_PORT", "eighty")
    monkeypatch.setenv("HEADPOSE_SMOTHING", "2")
    with pytest.raises(InputError, match=r"^HEADPOSE_PORT: "):
        load_settings({})
    assert "did you mean HEADPOSE_SMOOTHING?" in caplog.text
