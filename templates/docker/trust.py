"""Adds the sandbox's CAs to the container or the process that runc's arguments describe."""

import json
import os
import sys

# A container's /dev is a tmpfs, so the mount leaves nothing in an image, and is in no package's way.
BUNDLE = "/dev/space/ca-certificates.crt"
MOUNT = {"destination": BUNDLE, "source": "/etc/ssl/certs/ca-certificates.crt", "type": "bind", "options": ["bind", "ro"]}
VARIABLES = (
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)


def option(name):
    arguments = sys.argv[1:]
    return dict(zip(arguments, arguments[1:])).get(name, "")


def load(path):
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def save(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


def point_at_bundle(process):
    env = process.get("env") or []
    taken = {entry.partition("=")[0] for entry in env}
    process["env"] = env + [f"{name}={BUNDLE}" for name in VARIABLES if name not in taken]


def amend_container(path):
    config = load(path)
    devices = [mount.get("type") for mount in config["mounts"] if mount["destination"] == "/dev"]
    if devices == ["tmpfs"] and "SPACE_TRUST=0" not in (config["process"].get("env") or []):
        config["mounts"].append(MOUNT)
        point_at_bundle(config["process"])
        save(path, config)


def amend_process(path, container):
    if os.path.exists(container) and MOUNT in load(container)["mounts"]:
        process = load(path)
        point_at_bundle(process)
        save(path, process)


if option("--bundle"):
    amend_container(os.path.join(option("--bundle"), "config.json"))
else:
    # containerd keeps runc's log in the container's bundle.
    amend_process(option("--process"), os.path.join(os.path.dirname(option("--log")), "config.json"))
