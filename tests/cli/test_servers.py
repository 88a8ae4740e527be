"""The recipes of docs/monitoring.md, with a real Mosquitto and a real Prometheus on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sysconfig
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from waiting import PATIENCE, wait_until

import seenbefore as sb

pytestmark = pytest.mark.servers
PAGE = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text("utf-8")
CONFIGURATION, RULES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
(RECIPE,) = re.findall(r"<!-- needs: servers -->\n```bash\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def launch(monkeypatch):
    """Starts a program in a group of its own, which ends with the test, and waits for its port."""
    monkeypatch.setenv(
        "PATH", os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"])
    )

    def end(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def run(port, *arguments):
        with open(f"{arguments[0]}.log", "wb") as log:
            process = stack.enter_context(
                subprocess.Popen(arguments, stdout=log, stderr=log, process_group=0)
            )
        stack.callback(end, process)
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, Path(log.name).read_text()
        return process

    with ExitStack() as stack:
        yield run


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def prometheus(launch):
    """Starts one that scrapes a port, and gives a function that asks it for an expression's series."""

    def run(target):
        Path("prometheus.yml").write_text(CONFIGURATION.replace("9464", str(target)).replace("15s", "200ms"))
        Path("seenbefore.rules.yml").write_text(RULES.replace("for: 5m", "for: 0s"))
        port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
        launch(
            port,
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{port}",
        )

        def ask(expression):
            url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
            try:
                with opener.open(url, timeout=PATIENCE) as answer:
                    return [series["metric"] for series in json.load(answer)["data"]["result"]]
            except urllib.error.HTTPError as error:
                if error.code != 503:  # It listens before it is ready.
                    raise
                return []

        return ask

    return run


@pytest.fixture
def broker(launch):
    port = free_port()
    Path("mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type subscribe\n"
    )
    launch(port, "mosquitto", "-c", "mosquitto.conf")
    return port


def publish(port, topic, *payloads):
    arguments = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-t", topic, "-q", "1", "-l"]
    subprocess.run(arguments, input="\n".join(payloads) + "\n", text=True, check=True, timeout=PATIENCE)


def test_a_spike_sent_over_mqtt_fires_the_rule(launch, broker, prometheus):
    port = free_port()
    recipe = re.sub("1883|9464", lambda found: str(broker if found[0] == "1883" else port), RECIPE)
    feed = launch(port, "bash", "-c", recipe)
    ask = prometheus(port)
    wait_until(lambda: "plant/#" in Path("mosquitto.log").read_text())

    # The rate depends on when messages arrive, so the total stands still.
    watts = [*np.random.default_rng(0).normal(120, 1, 600).tolist(), 900]
    *usual, spike = (json.dumps({"watts": one, "litres": 80412}) for one in watts)
    publish(broker, "plant/pump", *usual, "offline")
    wait_until(lambda: ask('seenbefore_rows_total{key="plant/pump"} == 600'))
    publish(broker, "plant/pump", spike)
    wait_until(lambda: ask('seenbefore_rows_total{key="plant/pump"} == 601'))
    wait_until(
        lambda: ask(
            'ALERTS{alertname="SeenbeforeAlert", key="plant/pump", reason="spike", alertstate="firing"}'
        )
    )
    last = json.loads(Path("alerts.jsonl").read_text().splitlines()[-1])
    assert (last["key"], last["row"], last["channels"][0]["channel"]) == ("plant/pump", 600, "payload.watts")
    assert "not valid JSON" in Path("bash.log").read_text()

    os.killpg(feed.pid, signal.SIGTERM)
    wait_until(lambda: ask('ALERTS{alertname="SeenbeforeDown", alertstate="firing"}'))
    wait_until(lambda: not Path("plant.state.journal").exists())
    assert sb.Fleet.load("plant.state")["plant/pump"].rows == 601


def test_prometheus_reads_any_key_as_it_was_and_notices_silence(start, prometheus):
    keys = {
        'a"} 1\nfake{x="',
        "back\\slash\\n",
        "Süd 北 🙂",
        "tab\tand\rreturn",
        "nul\0here",
        "007",
        "{{ 1 }}",
    }
    process = start("track - --by key --columns watts --metrics-port 0")
    ask = prometheus(re.search(r":(\d+)/metrics", process.stderr.readline().decode())[1])
    process.stdin.write("".join(json.dumps({"key": key, "watts": 1}) + "\n" for key in keys).encode())
    wait_until(lambda: len(ask('ALERTS{alertname="SeenbeforeSilent"}')) == len(keys))
    assert {labels["key"] for labels in ask("seenbefore_regime")} == keys


def test_a_named_incident_fires_its_rule_and_resolves_by_itself(command, start, prometheus):
    watts = np.random.default_rng(0).normal(120, 1, 2200)
    watts[700:730] = watts[2000:2030] = watts[:30] + 40
    Path("first.csv").write_text("watts\n" + "\n".join(map(str, watts[:1000])))
    command("track first.csv --state s --incidents incidents.csv")
    pattern = pl.read_csv("incidents.csv").filter(start=700)["pattern"].item()
    command(f"patterns s --name {pattern}=jam")
    process = start("track - --state s --metrics-port 0")
    ask = prometheus(re.search(r":(\d+)/metrics", process.stderr.readline().decode())[1])

    def send(values):
        process.stdin.write("".join(json.dumps({"watts": one}) + "\n" for one in values.tolist()).encode())

    send(watts[1000:2020])
    wait_until(lambda: ask('ALERTS{alertname="SeenbeforeIncident", name="jam", alertstate="firing"}'))
    send(watts[2020:])
    wait_until(
        lambda: ask("seenbefore_rows_total == 1200") and not ask('ALERTS{alertname="SeenbeforeIncident"}')
    )
