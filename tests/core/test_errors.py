import pickle

import pytest

import biasfix

ERRORS = [getattr(biasfix, name) for name in biasfix.__all__ if name.endswith("Error")]


@pytest.mark.parametrize("kind", ERRORS)
def test_an_error_keeps_its_class_and_hint_between_processes(kind):
    error = pickle.loads(pickle.dumps(kind("a.txt: broken", "fix it")))
    assert type(error) is kind and isinstance(error, biasfix.BiasfixError)
    assert (error.message, error.hint, str(error)) == ("a.txt: broken", "fix it", "a.txt: broken; fix it")


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ({"pack": "nowhere"}, biasfix.StoredFileError),
        ({"policy": "nowhere.json"}, biasfix.StoredFileError),
        ({"engine": None}, biasfix.UsageError),
        ({"precision": "int4"}, biasfix.UsageError),
        ({"engine": "vllm", "url": "ftp://127.0.0.1"}, biasfix.UsageError),
    ],
)
def test_a_caller_can_tell_errors_apart_by_class(arguments, kind):
    with pytest.raises(kind) as raised:
        biasfix.load(**arguments)
    assert raised.value.hint
