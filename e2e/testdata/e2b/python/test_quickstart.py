"""What works after a plain `eval "$(space env)"`, on a machine that resolves no names."""

from e2b import Sandbox


def test_create_command_files_and_kill(new_sandbox):
    sandbox = new_sandbox()
    sandbox.files.write("in.txt", "héllo")

    again = Sandbox.connect(sandbox.sandbox_id)
    assert again.commands.run("cp in.txt out.txt && whoami").stdout == "user\n"
    assert again.files.read("/home/user/out.txt") == "héllo"

    assert sandbox.kill()
    assert not sandbox.is_running()
