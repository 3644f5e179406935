"""librdkafka's mock cluster, since no real broker is packaged. python3-kafka reads it back.

It speaks Kafka's protocol from threads of this process. It creates any topic that it is asked
about, with four partitions, and keeps the last 5 MiB of each. It has no TLS, no SASL, no limit on a
message's size and no check of sequence numbers: kafka_gateway.py stands in for those.
"""

import ctypes
import threading
from contextlib import closing
from ctypes import c_char_p, c_int, c_int16, c_size_t, c_void_p
from enum import IntEnum

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from .wait import wait_until

library = ctypes.CDLL("librdkafka.so.1")
library.rd_kafka_conf_new.restype = c_void_p
library.rd_kafka_new.restype = c_void_p
library.rd_kafka_mock_cluster_new.restype = c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p


class Api(IntEnum):
    PRODUCE = 0
    METADATA = 3
    SASL_HANDSHAKE = 17
    API_VERSIONS = 18
    INIT_PRODUCER_ID = 22
    SASL_AUTHENTICATE = 36


class Code(IntEnum):
    NONE = 0
    UNKNOWN_TOPIC = 3
    NOT_LEADER = 6
    MESSAGE_TOO_LARGE = 10
    NOT_ENOUGH_REPLICAS = 19
    TOPIC_AUTHORIZATION_FAILED = 29
    CLUSTER_AUTHORIZATION_FAILED = 31
    UNSUPPORTED_SASL_MECHANISM = 33
    OUT_OF_ORDER_SEQUENCE = 45
    SASL_AUTHENTICATION_FAILED = 58
    INVALID_RECORD = 87


class KafkaCluster:
    """Brokers are numbered from 1. `addresses` has each one's HOST:PORT."""

    def __init__(self, brokers: int = 1) -> None:
        conf = c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set_log_cb(conf, None)
        # As a real broker does. Otherwise a reply can wait 40 ms for TCP's acknowledgement.
        library.rd_kafka_conf_set(conf, b"socket.nagle.disable", b"true", None, c_size_t(0))
        self._client = c_void_p(library.rd_kafka_new(0, conf, None, c_size_t(0)))
        self._mock = c_void_p(library.rd_kafka_mock_cluster_new(self._client, brokers))
        self.addresses = library.rd_kafka_mock_cluster_bootstraps(self._mock).decode().split(",")
        self.url = "kafka://" + ",".join(self.addresses)

    def create_topic(self, topic: str, partitions: int) -> None:
        self._call("topic_create", topic.encode(), partitions, 1)

    def set_topic_error(self, topic: str, code: Code) -> None:
        self._call("topic_set_error", topic.encode(), code, returns_code=False)

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        self._call("partition_set_leader", topic.encode(), partition, broker)

    def fail_next(self, api: Api, *codes: Code) -> None:
        """The next requests of that kind get these errors, one each."""
        self._call("push_request_errors_array", c_int16(api), c_size_t(len(codes)),
                   (c_int * len(codes))(*codes), returns_code=False)

    def stop_failing(self, api: Api) -> None:
        self._call("clear_request_errors", c_int16(api), returns_code=False)

    def kill(self, broker: int = -1) -> None:
        """Ends a broker's connections, or every broker's, and refuses new ones. Messages stay."""
        for number in self._numbers(broker):
            self._call("broker_set_down", number)

    def start(self, broker: int = -1) -> None:
        """After kill(), on the same port."""
        for number in self._numbers(broker):
            self._call("broker_set_up", number)

    def consumer(self) -> KafkaConsumer:
        return KafkaConsumer(bootstrap_servers=self.addresses, api_version=(0, 11),
                             enable_auto_commit=False,
                             fetch_max_wait_ms=10, retry_backoff_ms=10, reconnect_backoff_ms=10,
                             max_partition_fetch_bytes=8 << 20)

    def messages(self, topic: str) -> list[ConsumerRecord]:
        """All that the topic holds, each partition's in order."""
        with closing(self.consumer()) as consumer:
            partitions = partitions_of(consumer, topic)
            if not partitions:
                return []
            consumer.assign(partitions)
            for partition in partitions:
                consumer.seek(partition, 0)
            total = sum(consumer.end_offsets(partitions).values())
            read: list[ConsumerRecord] = []

            def has_all() -> bool:
                while len(read) < total and (polled := consumer.poll(timeout_ms=1000)):
                    read.extend(record for records in polled.values() for record in records)
                return len(read) >= total

            wait_until(has_all, f"{total} messages of {topic}")
            return read

    def ids(self, topic: str) -> list[str]:
        return [dict(message.headers)["id"].decode() for message in self.messages(topic)]

    def close(self) -> None:
        def destroy() -> None:
            library.rd_kafka_mock_cluster_destroy(self._mock)
            library.rd_kafka_destroy(self._client)

        threading.Thread(target=destroy).start()  # the mock can take a second to notice

    def __enter__(self) -> "KafkaCluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _numbers(self, broker: int) -> list[int]:
        return [broker] if broker > 0 else list(range(1, len(self.addresses) + 1))

    def _call(self, name: str, *arguments: object, returns_code: bool = True) -> None:
        code = getattr(library, f"rd_kafka_mock_{name}")(self._mock, *arguments)
        assert not (returns_code and code), f"{name} failed with {code}"


def partitions_of(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic) or ()]
