"""A setting takes effect, or is refused with the remedy."""

import pytest

from stream_er import InputError, Resolver, Settings
from stream_er.intake import to_record
from stream_er.settings import Input, load_settings


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("STREAM_ER_BOOTSRAP", "did you mean 'STREAM_ER_BOOTSTRAP'"),
        ("stream_er_link", "did you mean 'STREAM_ER_LINK'"),
        ("STREAM_ER_HTTP_PORT", "unknown variable 'STREAM_ER_HTTP_PORT'"),
        ("STREAM_ER_XYZZY", "the variables are STREAM_ER_CONFIG"),
    ],
)
def test_a_misspelt_variable_is_refused(variable, words, monkeypatch):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(InputError, match=words):
        load_settings()


@pytest.mark.parametrize("service", ["STREAM_ER", "STREAM_ER_KAFKA"])
def test_what_kubernetes_says_of_a_service_is_ignored(service, monkeypatch):
    for name in ("PORT", "PORT_80_TCP", "PORT_80_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP"):
        monkeypatch.setenv(f"{service}_{name}", "tcp://127.0.0.1:80" if name.endswith(("_TCP", "PORT")) else "80")
    monkeypatch.setenv("STREAM_ER_DATA", "labelled")
    assert load_settings() == Settings()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"treshold": 0.9}, "did you mean 'threshold'"),
        ({"inputs": {"crm": {"ID": "no"}}}, "did you mean 'id'"),
        ({"kinds": {"ref": "Code"}}, "choose from name, text, code"),
        ({"without": ["keys"]}, "choose from cde, learned-keys"),
        ({"name": "عملاء"}, "ASCII letters"),
        ({"duplicate_free": True}, "needs `source_name`"),
        ({"inputs": {"crm.csv": {"duplicate_free": True}}}, "Add a line such as source_name = "),
    ],
)
def test_a_bad_setting_is_refused_with_the_remedy(given, words):
    with pytest.raises(InputError, match=words):
        load_settings(**given)


def test_an_input_takes_the_top_level_values_unless_it_turns_them_off():
    general = {"id": "no", "ignore": ("note",), "source_name": "crm", "duplicate_free": True}
    off = {"id": "", "ignore": (), "source_name": "", "duplicate_free": False}
    settings = load_settings(**general, inputs={"same": {}, "off": off})
    assert settings.input("same") == settings.input("other") == Input(**general)
    assert to_record({"id": "1", "note": "x"}, settings.input("off")) == to_record({"id": "1", "note": "x"}, Input())


def test_each_source_is_as_free_of_duplicates_as_its_input_says():
    inputs = {"a": {"source_name": "a"}, "b": {"source_name": "b", "duplicate_free": False}}
    people = {"a": ("Mona Adel", "0791234567"), "b": ("Omar Haddad", "0785550142")}
    with Resolver(source_name="crm", duplicate_free=True, inputs=inputs) as resolver:
        found = resolver.resolve(
            to_record({"id": id, "name": name, "phone": phone}, resolver.settings.input(source))
            for source, (name, phone) in people.items()
            for id in "12"
        )
    assert (found[0] == found[1], found[2] == found[3]) == (False, True)
