"""Checks what Kubernetes' schemas cannot: that the manifests and the configs in them agree.

Usage: check_manifests.py BINARY
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

objects = {
    item["kind"]: item
    for path in (Path(__file__).parent / "kubernetes").glob("*.yaml")
    for item in yaml.safe_load_all(path.read_text())
}
files = objects["ConfigMap"]["data"]
stateful_set = objects["StatefulSet"]["spec"]
pod = stateful_set["template"]["spec"]
[ours], [vector] = pod["initContainers"], pod["containers"]


def env(container, name):
    return next(item["value"] for item in container["env"] if item["name"] == name)


def config_of(container):
    return tomllib.loads(files[Path(env(container, "VECTOR_CONFIG")).name])


def validate(config):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(config, file)
        file.flush()
        subprocess.run([sys.argv[1], "validate", "--no-environment", "-d", file.name], check=True)


config, upstream = config_of(ours), config_of(vector)
validate(config)
assert upstream["sinks"]["to_gcp"]["address"] == config["sources"]["from_vector"]["address"]

ports = {port["name"]: port["containerPort"] for port in ours["ports"]}
assert config["api"] == {"enabled": True, "address": f"0.0.0.0:{ports['health']}"}
assert config["sinks"]["prometheus"]["address"] == f"0.0.0.0:{ports['metrics']}"

limits = (int(env(each, "VECTOR_GRACEFUL_SHUTDOWN_LIMIT_SECS")) for each in (ours, vector))
assert pod["terminationGracePeriodSeconds"] > sum(limits)

[volume] = stateful_set["volumeClaimTemplates"]
gibibytes = int(volume["spec"]["resources"]["requests"]["storage"].removesuffix("Gi"))
assert config["sinks"]["pubsub"]["buffer"]["max_size"] < gibibytes * 2**30
assert pod["serviceAccountName"] == objects["ServiceAccount"]["metadata"]["name"]
