"""The files in deploy/ name only metrics, settings and paths that exist."""

import json
import re
import sys
from pathlib import Path

import yaml
from msgspec.structs import asdict
from prometheus_client.parser import text_string_to_metric_families

from stream_er import Settings
from stream_er.status import ShardStatus
from stream_er.streaming.answering import Answerer
from stream_er.streaming.http import create_application
from stream_er.streaming.metrics import exposition
from stream_er.streaming.worker import Worker

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
MANUAL = ROOT / "docs" / "operations.md"


def test_the_dashboard_and_the_manual_name_the_metrics_that_exist() -> None:
    families = list(
        text_string_to_metric_families(exposition({"shards": [asdict(ShardStatus(0, 0, 0, 0, 0))]}, 0).decode())
    )
    exposed = {sample.name for family in families for sample in family.samples}
    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    named = {name for panel in panels for target in panel["targets"] for name in re.findall(r"(\w+){", target["expr"])}
    assert named - exposed == (set() if sys.platform == "linux" else {"process_resident_memory_bytes"})
    for family in families:
        if family.name.startswith("stream_er_"):
            assert any(name.startswith(family.name) for name in named)
            assert family.name in MANUAL.read_text()


def test_every_variable_is_a_setting() -> None:
    named = {name for path in (*DEPLOY.iterdir(), MANUAL) for name in re.findall(r"STREAM_ER_(\w+)", path.read_text())}
    assert named and {name.lower() for name in named} <= set(Settings.__struct_fields__)


async def test_the_probes_ask_for_paths_that_are_served(tmp_path: Path) -> None:
    worker = Worker(Settings(state=str(tmp_path)))
    served = {each.canonical for each in create_application(Answerer(worker), worker.settings).router.resources()}
    _, stateful_set = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    assert {container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")} <= served
