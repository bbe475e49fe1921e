"""Volumes, and their files with and without a sandbox that has them."""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox, Volume
from e2b.exceptions import AuthenticationException, NotFoundException, VolumeException


def unique_name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def volume():
    shared = Volume.create(unique_name())
    yield shared
    assert Volume.destroy(shared.volume_id)


def test_a_volume_is_the_engines_own(space):
    made = Volume.create(unique_name())
    assert made.name in space("volume", "ls")
    assert Volume.connect(made.volume_id).name == made.name
    assert made.volume_id in [listed.volume_id for listed in Volume.list()]
    with pytest.raises(VolumeException, match="already exists"):
        Volume.create(made.name)
    assert Volume.destroy(made.volume_id)
    assert not Volume.destroy(made.volume_id)
    with pytest.raises(NotFoundException):
        Volume.get_info("no-such-volume")


def test_a_token_opens_one_volume(volume):
    other = Volume.create(unique_name())
    try:
        with pytest.raises(AuthenticationException):
            Volume(volume.volume_id, volume.name, token=other.token).list("/")
    finally:
        Volume.destroy(other.volume_id)


def test_callers_share_one_hidden_helper(volume, space):
    names = [f"/at-once-{n}" for n in range(4)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: volume.write_file(name, name), names))
    assert [volume.read_file(name) for name in names] == names

    mounts = [{"volume": volume.name, "path": "/volume"}]
    (helper,) = [s for s in json.loads(space("ls", "--json")) if s.get("volumes") == mounts]
    assert helper["id"].partition("_")[2].replace("-", "") not in [s.sandbox_id for s in Sandbox.list().next_items()]
    space("pause", helper["id"])
    assert volume.exists(names[0])


def test_one_of_several_writers_of_a_new_path_wins(volume):
    def write(content):
        try:
            volume.write_file("/contested.bin", content)
            return content
        except VolumeException:
            return None

    with ThreadPoolExecutor(4) as pool:
        written = [content for content in pool.map(write, [os.urandom(500_000) for _ in range(4)]) if content]
    assert len(written) == 1
    assert volume.read_file("/contested.bin", format="bytes") == written[0]
    volume.remove("/contested.bin")


def test_only_force_replaces_or_makes_parents(volume):
    data = os.urandom(300_000)
    with pytest.raises(NotFoundException):
        volume.write_file("/deep/er/é ?.bin", b"")
    volume.write_file("/deep/er/é ?.bin", b"old", uid=7, gid=8, mode=0o600, force=True)
    with pytest.raises(VolumeException, match="already exists"):
        volume.write_file("/deep/er/é ?.bin", b"new")
    entry = volume.write_file("/deep/er/é ?.bin", data, force=True)
    assert (entry.size, entry.uid, entry.gid, entry.mode) == (len(data), 7, 8, 0o600)
    assert volume.read_file(entry.path, format="bytes") == data

    assert volume.make_dir("/deep/shut", mode=0).mode == 0
    assert volume.update_metadata("/deep/shut", uid=9, mode=0o750).uid == 9
    assert [e.path for e in volume.list("/deep", depth=2)] == ["/deep/er", entry.path, "/deep/shut"]
    with pytest.raises(VolumeException, match="root"):
        volume.remove("/deep/..")
    volume.remove("/deep")
    assert not volume.exists("/deep")


@pytest.mark.long
def test_files_follow_the_volume_into_a_sandbox_and_out(volume, new_sandbox):
    volume.write_file("/shared.txt", "before\n")
    sandbox = new_sandbox(volume_mounts={"/mnt/data": volume})
    sandbox.commands.run("cd /mnt/data && echo inside >> shared.txt && ln -s /etc/passwd link")
    assert volume.read_file("/shared.txt") == "before\ninside\n"
    assert volume.get_info("/link").target == "/etc/passwd"
    for outside in ("/link", "../../etc/passwd"):
        with pytest.raises(NotFoundException):
            volume.read_file(outside)
    volume.write_file("/during.txt", "during")
    assert sandbox.files.read("/mnt/data/during.txt") == "during"
    with pytest.raises(VolumeException, match="attached"):
        Volume.destroy(volume.volume_id)

    sandbox.pause()
    with pytest.raises(VolumeException, match="paused"):
        volume.list("/")
    assert sandbox.get_info().state == "paused"
    sandbox.kill()
    assert volume.read_file("/during.txt") == "during"
