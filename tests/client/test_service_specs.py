import pytest

import yarnml as api
from yarnml.client.sending.yarn import file_systems_of
from yarnml.client.validation import validate
from yarnml.spec.load import Flags
from yarnml.spec.shown import shown_spec


def serving(role=None, **keys):
    return {"command": "serve", "roles": {"serve": {"kind": "service", **(role or {})}}, **keys}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (serving({"kind": "task", "model": "hdfs:///m"}), "model: is for a service"),
        (serving({"restart": "gang"}), "restart alone"),
        (serving({"model": "s3://bucket/m"}), "cannot watch"),
        (serving({"health": {"path": "http://localhost/health"}}), "write it like /health"),
        (serving({"health": {"interval": "none"}}), "cannot be without limit"),
        (serving({"health": {"headers": {"A": "b"}}}), "add a `path`"),
        (serving({"health": {"path": "/", "headers": {"A": "b\r\nC: d"}}}), "is one line"),
        (serving({"health": {"path": "/", "headers": {"A": {"secret": "T"}}}}), "names nothing under `secrets`"),
        (serving(tune={"minimize": "loss", "space": {"x": [1, 2]}}), "would never end"),
        ({"command": "a", "framework": "pytorch", "roles": {"worker": {"kind": "service"}}}, "among its ranks"),
        ({"command": "a", "roles": {"serve": {"kind": "service"}, "b": {"after": "serve"}}}, "which never ends"),
    ],
)
def test_a_mistake_is_named(keys, words):
    with pytest.raises(api.SpecError, match=words):
        validate(keys, Flags(searches=None))


def test_a_folder_in_which_no_version_would_appear_is_refused(write, tmp_path):
    with pytest.raises(api.SpecError, match="holds no versions"):
        api.submit(serving({"model": str(write("digits/weights.npz").parent)}), local=True)
    with pytest.raises(api.SpecError, match="only when the job has ended"):
        api.submit(serving({"model": f"{tmp_path}/new"}, outputs={"model": f"{tmp_path}/new/1"}), local=True)


def test_the_models_file_system_gets_a_token_and_a_header_is_not_shown(configured):
    role = {"model": "hdfs://archive/m", "health": {"path": "/", "headers": {"Authorization": "Bearer sesame"}}}
    job = validate(serving(role), Flags())
    assert "hdfs://archive" in file_systems_of(job, configured({"fs.defaultFS": "hdfs://nn"}))
    assert "sesame" not in str(shown_spec(job, []))
