"""How fast a backlog drains into Kafka. The broker is librdkafka's mock, which stores to memory."""
from harness.kafka_cluster import KafkaCluster, partitions_of

from ..contenders import Loop
from ..outputs import Server, compare, drain_into
from ..results import Target

TOPIC = "events"


class Broker(Server):
    settings = {"kafka": {"topic": TOPIC}}

    def __init__(self):
        self._cluster = KafkaCluster()
        self._cluster.create_topic(TOPIC, partitions=4)
        self._consumer = self._cluster.consumer()
        self._partitions = partitions_of(self._consumer, TOPIC)
        self.url = self._cluster.url

    @property
    def count(self):
        return sum(self._consumer.end_offsets(self._partitions).values())

    def close(self):
        self._consumer.close()
        self._cluster.close()


def measure(lab):
    def kafkajs(count, loops):
        return drain_into(lab, Broker, count, Loop(topic=TOPIC, loops=loops))

    def tuned_kafkajs():
        return kafkajs(lab.size(200_000), lab.options.loops or lab.fastest(
            "kafkajs loops", (1, 2, 4, 8), lambda loops: kafkajs(lab.size(100_000), loops)))

    return compare(lab, "Kafka", Broker, lab.size(500_000), {"loop, kafkajs": tuned_kafkajs},
                   [Target("rate", "outboxd, Kafka", "≥", 3, "loop, kafkajs")])
