"""Files: reading, writing, describing, and signed URLs."""

import asyncio
import inspect
import io
import json
import os
import urllib.error
import urllib.request

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
)


def fetch(url, data=None, **headers):
    request = urllib.request.Request(url, data, {name.replace("_", "-"): value for name, value in headers.items()})
    try:
        reply = urllib.request.urlopen(request)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.headers, reply.read()


@pytest.mark.parametrize("gzip", [False, True])
def test_bytes_and_text_come_back(sandbox, gzip):
    for content in (b"", os.urandom(600_000), "grüße\r\n".encode() * 20_000):
        assert sandbox.files.write("~/a b/ü", io.BytesIO(content), gzip=gzip).path == "/home/user/a b/ü"
        assert sandbox.files.read("a b/ü", format="bytes", gzip=gzip) == content
    assert sandbox.files.read("/proc/sys/kernel/ostype") == "Linux\n"


def test_several_files_keep_their_folders(sandbox):
    names = ["many/x/1", 'many/y/"2"', "many/3\\"]
    written = sandbox.files.write_files([{"path": name, "data": name} for name in names])
    assert [file.path for file in written] == [f"/home/user/{name}" for name in names]
    assert [entry.name for entry in sandbox.files.list("many")] == ["3\\", "x", "y"]
    assert [entry.name for entry in sandbox.files.list("many", depth=2)] == ["3\\", "x", "1", "y", '"2"']


def test_folders_moves_and_removals(sandbox):
    files = sandbox.files
    assert files.make_dir("tree/deep") and not files.make_dir("tree/deep")
    files.write("tree/file", "four")
    with pytest.raises(InvalidArgumentException):
        files.make_dir("tree/file")
    assert not files.exists("tree/file/below")
    moved = files.rename("tree/file", "~/tree/new/file")
    assert (moved.path, moved.size, moved.permissions, moved.owner) == ("/home/user/tree/new/file", 4, "-rw-r--r--", "user")
    sandbox.commands.run("ln -s new tree/link; ln -s nowhere tree/broken; mkfifo tree/pipe")
    assert files.get_info("tree/link").symlink_target == "/home/user/tree/new"
    assert files.get_info("tree/deep").type == FileType.DIR
    assert {"deep", "link", "new"} <= {entry.name for entry in files.list("tree")}
    with pytest.raises(InvalidArgumentException):
        files.read("tree/pipe")
    with pytest.raises(InvalidArgumentException):
        files.remove("")
    files.remove("tree")
    files.remove("tree")
    with pytest.raises(FileNotFoundException):
        files.read("tree/new/file")


def test_a_user_has_a_home_and_owns_what_is_written(sandbox):
    assert sandbox.files.write("own", "", user="root").path == "/home/user/own"
    assert sandbox.commands.run("stat -c %U own", user="root").stdout == "root\n"
    assert sandbox.files.write("~/own", "", user="root").path == "/root/own"
    for call in (sandbox.files.read, sandbox.files.list):
        with pytest.raises(AuthenticationException, match="missing"):
            call("own", user="missing")


def test_a_full_disk_leaves_the_old_file(sandbox):
    sandbox.commands.run("mkdir /small && mount -t tmpfs -o size=64k small /small", user="root")
    sandbox.files.write("/small/file", "old")
    with pytest.raises(NotEnoughSpaceException):
        sandbox.files.write("/small/file", bytes(20 << 20))
    assert [(entry.name, entry.size) for entry in sandbox.files.list("/small")] == [("file", 3)]


def test_metadata_lasts_until_the_next_write(sandbox):
    files = sandbox.files
    if "metadata" not in inspect.signature(files.write).parameters:
        pytest.skip("this SDK has no file metadata")
    assert files.write("tagged/file", "x", metadata={"Kind": "a b"}).metadata == {"kind": "a b"}
    with pytest.raises(InvalidArgumentException):
        files.write("tagged/file", "y", metadata={"long": "x" * 8000})
    assert files.list("tagged")[0].metadata == {"kind": "a b"}
    files.write("tagged/file", "z")
    assert files.get_info("tagged/file").metadata is None


def test_a_signed_url_opens_one_file_one_way(sandbox):
    page = b"<script>alert(1)</script>"
    up, down = sandbox.upload_url("page.html"), sandbox.download_url("page.html", use_signature_expiration=3600)
    assert fetch(up, page, Content_Type="application/octet-stream")[0] == 200
    status, headers, body = fetch(down)
    assert (status, body) == (200, page)
    assert headers["Content-Type"] == "application/octet-stream" and headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Disposition"].startswith("attachment") and "sandbox" in headers["Content-Security-Policy"]
    assert fetch(down, Range="bytes=1-6")[::2] == (206, b"script")
    assert fetch(down, Range="bytes=-3")[::2] == (206, b"pt>")
    assert fetch(down, Range="bytes=999-")[0] == 416

    assert fetch(up)[0] == 401
    assert fetch(down, page, Content_Type="application/octet-stream")[0] == 401
    assert fetch(down.replace("page.html", ".bashrc"))[0] == 401
    assert fetch(down + "&username=root")[0] == 401
    assert fetch(down.split("&")[0])[0] == 401
    expired = fetch(sandbox.download_url("page.html", use_signature_expiration=-5))
    assert json.loads(expired[2]) == {"code": 401, "message": "signature is already expired"}


def test_a_form_that_breaks_off_writes_nothing(sandbox):
    cut = b'--b\r\nContent-Disposition: form-data; name="file"; filename="x"\r\n\r\nhalf'
    assert fetch(sandbox.upload_url("cut"), cut, Content_Type="multipart/form-data; boundary=b")[0] == 400
    assert not sandbox.files.exists("cut")


def test_a_signed_url_ends_with_its_key(sandbox, space):
    key = json.loads(space("token", "create", "--user", "signer", "--json"))
    theirs = type(sandbox).connect(sandbox.sandbox_id, api_key=key["e2b_api_key"])
    url = theirs.download_url("/etc/passwd")
    assert fetch(url)[0] == 200
    space("token", "revoke", key["id"])
    assert fetch(url)[0] == 401


def test_async_client(sandbox):
    async def use():
        files = (await AsyncSandbox.connect(sandbox.sandbox_id)).files
        await files.write("async/file", "text")
        assert await files.read("async/file") == "text"
        assert [entry.name for entry in await files.list("async")] == ["file"]

    asyncio.run(use())
