import sys
from io import BytesIO
from types import SimpleNamespace

import pytest

from avsr.web.app import make_app


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("size", "status", "cause"), [(99, 200, "not a video"), (2**21, 413, "limit of 1 MB")]
)
def test_an_upload_need_not_state_its_length_and_a_refused_one_is_not_kept(
    tmp_path, chunked, size, status, cause
):
    client = make_app(SimpleNamespace(name="model"), tmp_path, 2**20, None).test_client()
    response = client.put(
        "/videos?name=talk",
        input_stream=BytesIO(b"x" * size),
        headers={"Transfer-Encoding": "chunked"} if chunked else {},
        environ_overrides={"wsgi.input_terminated": True} if chunked else {},
    )
    assert response.status_code == status
    assert '"talk: ' in response.text and cause in response.text
    assert not list(tmp_path.iterdir())


def test_a_missing_library_is_told_on_the_page(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    client = make_app(SimpleNamespace(name="model"), tmp_path, 2**20, None).test_client()
    assert '{"error": "cannot import av' in client.put("/videos", data=b"x").text
