"""Template builds, from the base template and without a network."""

import os
import uuid

import httpx
import pytest
from e2b import BuildException, Sandbox, Template, wait_for_file

NAME = f"team/built-{uuid.uuid4().hex[:8]}"
TEXT = "two\nlines, \"quotes\", 'more', `id`, $(id) and \\"


def api(method, path, **options):
    return httpx.request(method, os.environ["E2B_API_URL"] + path, headers={"X-API-KEY": os.environ["E2B_API_KEY"]}, timeout=60, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    context = tmp_path_factory.mktemp("context")
    (context / "src/deep").mkdir(parents=True)
    (context / "src/deep/a b.txt").write_text("deep")
    (context / "src/dangling").symlink_to("nowhere")
    (context / "tool").write_text("#!/bin/sh\necho tool\n")
    template = (
        Template(file_context_path=context)
        .from_base_image()
        .copy("src/*", "app")
        .copy("tool", "/opt/bin/renamed", user="root", mode=0o755)
        .set_envs({"TEXT": TEXT, "PATH": "/opt/bin:$PATH"})
        .run_cmd(f"echo built by $(whoami) in $PWD with $(renamed) # for {NAME}, so not from the cache", user="root")
        .set_workdir("/srv/site")
        .set_start_cmd("whoami >started; sleep infinity", wait_for_file("/srv/site/started"))
    )
    logs = []
    info = Template.build(template, NAME, tags=["default", "v1"], cpu_count=1, memory_mb=512, on_build_logs=lambda entry: logs.append(entry.message))
    yield info, logs
    assert api("DELETE", f"/templates/{info.template_id}").status_code == 204
    assert not Template.exists(NAME)
    assert Sandbox.delete_snapshot(info.template_id) is False


def test_a_sandbox_has_what_the_steps_made(built, new_sandbox):
    info, logs = built
    assert logs.count("built by root in /root with tool") == 1
    sandbox = new_sandbox(f"{NAME}:{info.build_id}")
    out = sandbox.commands.run('cd; cat /srv/site/started; stat -c "%U %a" app/deep/* /opt/bin/renamed; readlink app/dangling; renamed; printf %s "$TEXT"')
    assert out.stdout == f"user\nuser 644\nroot 755\nnowhere\ntool\n{TEXT}"
    assert (sandbox.get_info().memory_mb, sandbox.get_info().template_id) == (512, info.template_id)


def test_tags(built, space):
    info, _ = built
    assert Template.exists(NAME)
    assert Template.assign_tags(f"{NAME}:v1", ["latest", "old"]).build_id == info.build_id
    Template.remove_tags(NAME, "old")
    assert {tag.tag: tag.build_id for tag in Template.get_tags(info.template_id)} == dict.fromkeys(["default", "latest", "v1"], info.build_id)
    listed = {template["templateID"]: template for template in api("GET", "/templates").json()}
    assert (listed[info.template_id]["names"], listed[info.template_id]["memoryMB"]) == ([NAME], 512)
    assert NAME in space("template", "ls")


@pytest.mark.long
def test_a_failure_names_its_step():
    template = Template().from_template("base").set_envs({"A": "1"}).run_cmd("whoami", user="nobody-here")
    with pytest.raises(BuildException, match="failed to run command 'whoami'.*invalid username: 'nobody-here'") as failure:
        Template.build(template, "never-built", cpu_count=1)
    assert any("nobody-here" in str(entry.statement) for entry in failure.traceback[1:])
    assert not Template.exists("never-built")


def test_refusals():
    with pytest.raises(BuildException, match="no-such-base does not exist"):
        Template.build(Template().from_template("no-such-base"), "never-built")
    with pytest.raises(BuildException, match="cannot name a template"):
        Template.build(Template().from_base_image(), "_odd")
    with pytest.raises(BuildException, match="type aws"):
        Template.build(Template().from_aws_registry("localhost/app", "id", "key", "region"), "never-built")
    assert "public templates" in api("PATCH", "/v2/templates/base", json={"public": True}).json()["message"]
    assert api("DELETE", "/templates/base").status_code == 403


def test_an_upload_url_is_for_one_hash():
    one, other = uuid.uuid4().hex, uuid.uuid4().hex
    url = api("GET", f"/templates/any/files/{one}").json()["url"]
    assert httpx.put(url.replace(one, other), content=b"x", timeout=60).status_code == 401
    assert httpx.put(url.replace("expires=", "expires=9"), content=b"x", timeout=60).status_code == 401
    assert httpx.put(url, content=iter([b"in", b"chunks"]), timeout=60).status_code == 200
    assert [api("GET", f"/templates/any/files/{name}").json()["present"] for name in (one, other)] == [True, False]


@pytest.mark.long
@pytest.mark.parametrize("steps", [False, True])
def test_an_image_without_a_workdir_gets_none(space, new_sandbox, request, tmp_path, steps):
    image, name = f"bare-{NAME}-{steps}".lower(), f"from-bare-{NAME}-{steps}".lower()
    space("template", "build", tmp_path, "-t", image, "-f", "-", input="FROM scratch\nCOPY --from=base / /\n")
    request.addfinalizer(lambda: space("template", "rm", image, name))
    template = Template().from_image(image)
    Template.build(template.run_cmd("touch built") if steps else template, name, cpu_count=1, memory_mb=512)
    sandbox = new_sandbox(name)
    for user, home in (("root", "/root"), ("user", "/home/user")):
        sandbox.files.write("a.txt", user, user=user)
        assert sandbox.commands.run("pwd; cat a.txt", user=user).stdout == f"{home}\n{user}"
    assert sandbox.files.exists("built") == steps
