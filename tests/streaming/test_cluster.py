"""A company's cluster: three brokers, SASL/SCRAM over TLS, and only the ACLs that `stream-er topics` lists."""

import asyncio
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from confluent_kafka import admin
from msgspec.structs import replace

from stream_er import Client, Settings
from stream_er.errors import StateError
from stream_er.evaluation.phonebook import generate
from stream_er.streaming.broker import HOST, Broker, free_port
from stream_er.streaming.requirements import plan
from stream_er.streaming.snapshot import stale_keys
from stream_er.streaming.topics import Topics
from tests.streaming.collection import Collection, adds, caught_up, once_each

pytestmark = pytest.mark.slow
ROWS = generate(3_000).rows
PASSWORD = "correct-horse"
# The plain listener is for the brokers and the test's administrator.
PROPERTIES = """
node.id={node}
controller.quorum.voters={voters}
listeners=PLAINTEXT://{host}:{plain},SASL_SSL://{host}:{secure},CONTROLLER://{host}:{controller}
advertised.listeners=PLAINTEXT://{host}:{plain},SASL_SSL://{host}:{secure}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
sasl.enabled.mechanisms=SCRAM-SHA-512
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
default.replication.factor=3
min.insync.replicas=2
offsets.topic.replication.factor=3
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
"""


@pytest.fixture
def cluster(java: str, tmp_path: Path) -> Iterator[tuple[dict[int, Broker], Settings]]:
    """The brokers by node id, and settings that reach their secure listeners."""
    key, certificate, keystore = (tmp_path / name for name in ("key.pem", "ca.pem", "keystore.pem"))
    making = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext subjectAltName=IP:{HOST}"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    keystore.write_text(key.read_text() + certificate.read_text())
    ports = {node: {use: free_port() for use in ("plain", "secure", "controller")} for node in (1, 2, 3)}
    voters = ",".join(f"{node}@{HOST}:{own['controller']}" for node, own in ports.items())
    brokers = {
        node: Broker(
            tmp_path / f"broker-{node}",
            own["plain"],
            properties=PROPERTIES.format(node=node, voters=voters, host=HOST, keystore=keystore, **own),
            cluster_id="c3RyZWFtLWVyLXRlc3RzIQ",
        )
        for node, own in ports.items()
    }
    try:
        with ThreadPoolExecutor() as pool:  # none is ready before it has a quorum
            list(pool.map(Broker.start, brokers.values()))
        bootstrap = ",".join(f"{HOST}:{own['secure']}" for own in ports.values())
        yield brokers, Settings(bootstrap=bootstrap, tls_ca=str(certificate), sasl_password=PASSWORD)
    finally:
        for broker in brokers.values():
            broker.stop(abruptly=True)


def provision(collection: Collection) -> None:
    wanted = plan(Topics(collection.settings))
    for topic in wanted.topics:
        collection.create_topic(topic.name, topic.partitions or 3, topic.configs)
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    users = [admin.UserScramCredentialUpsertion(role, scram, PASSWORD.encode()) for role in ("worker", "client")]
    bindings = [
        admin.AclBinding(
            acl.resource.replace("-", "_"), acl.name, "literal", f"User:{acl.role}", "*",
            operation.replace("Configs", "_Configs"), "allow",
        )
        for acl in wanted.acls
        for operation in acl.operations
    ]  # fmt: skip
    for asked in (collection.admin.alter_user_scram_credentials(users), collection.admin.create_acls(bindings)):
        for future in asked.values():
            future.result(30)


@pytest.mark.parametrize("shards", [1, 2])
async def test_a_secured_worker_outlives_the_loss_of_a_broker(
    cluster: tuple[dict[int, Broker], Settings], tmp_path: Path, shards: int
) -> None:
    brokers, secure = cluster
    as_client = replace(secure, sasl_username="client", shards=shards)
    with Collection(",".join(broker.bootstrap for broker in brokers.values()), "er", tmp_path) as collection:
        collection.settings = replace(collection.settings, shards=shards)
        provision(collection)
        config = tmp_path / "worker.toml"
        config.write_text(f"tls_ca = '{secure.tls_ca}'\nsasl_username = 'worker'\nsasl_password = '{PASSWORD}'")
        worker = collection.start("--config", str(config), "--bootstrap", secure.bootstrap, "--shards", str(shards))
        await worker.until("healthy")

        for wrong, remedy in (({"sasl_password": "wrong"}, "refused the login"), ({"tls_ca": None}, "TLS_CA")):
            with pytest.raises(StateError, match=remedy):
                await Topics(replace(as_client, **wrong)).existing()
        collection.settings, plain = replace(as_client, state=str(tmp_path / "other")), collection.settings
        assert "`stream-er topics`" in await collection.refusal()
        collection.settings = plain

        async with Client(as_client) as client:
            await client.add(ROWS[:1_000])
            await caught_up(worker)
            assert await stale_keys(client, []) == []
            changelog = collection.admin.list_topics(timeout=30).topics["er.changelog"].partitions[0]
            assert len(changelog.replicas) == 3
            await client.add(ROWS[1_000:2_000])
            await asyncio.to_thread(brokers[changelog.leader].stop, abruptly=True)
            await client.add(ROWS[2_000:])
        await caught_up(worker)
        collection.settings = as_client
        events, _ = await collection.finish(worker)
    assert adds(events) == once_each(ROWS)
    assert PASSWORD not in worker.log.read_text()
