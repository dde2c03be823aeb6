"""Builds the wheel from the sdist, as pip does, and uses it as someone without the checkout would."""

import json
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

from servers import SDK, SECRET, Scripted, Server

import eventail

PUBLISH = """
import eventail
with eventail.Client() as client, client.events.stream() as stream:
    event = client.events.publish("job.completed", 9007199254740993)
    assert next(stream) == event
"""

VERIFY = """
import eventail, json, sys
print(eventail.verify(*json.loads(sys.argv[1]))["data"])
"""


def test_the_wheel_runs_the_main_job(
    server: Server, key: str, client: eventail.Client, scripted: Scripted, tmp_path: Path
) -> None:
    python = tmp_path / "venv" / "bin" / "python"

    def run(*command: str | Path) -> str:
        env = {"EVENTAIL_URL": server.url, "EVENTAIL_API_KEY": key, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=60)

    build = [sys.executable, "-m", "hatchling", "build", "-d", str(tmp_path), "-t"]
    subprocess.run([*build, "sdist"], cwd=SDK, check=True)
    source = tmp_path / f"eventail-{eventail.__version__}"
    with tarfile.open(f"{source}.tar.gz") as sdist:
        sdist.extractall(tmp_path, filter="data")
    subprocess.run([*build, "wheel"], cwd=source, check=True)
    wheel = tmp_path / f"eventail-{eventail.__version__}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert "eventail/py.typed" in archive.namelist()
    venv.create(tmp_path / "venv", symlinks=True)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-cache-dir", wheel)

    subscription = client.subscriptions.create(events=["job.*"], url=scripted.url, secret=SECRET)
    run(python, "-c", PUBLISH)
    request = scripted.requests.get(timeout=30)
    client.subscriptions.disable(subscription["id"])
    assert (
        run(python, "-c", VERIFY, json.dumps([request.body.decode(), request.headers, SECRET])) == "9007199254740993\n"
    )

    shutil.copy(SDK / "examples" / "poller.py", tmp_path)
    assert json.loads(run(python, "poller.py", "--once")) == json.loads(request.body)
    assert run(python, "poller.py", "--once") == ""
