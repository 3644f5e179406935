"""Reads [{body}] from stdin, and prints the log records as the protobuf definitions see them."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest


def with_base64_ids(members):
    """OTLP departs from protobuf's JSON in writing these two in hex."""
    return {key: base64.b64encode(bytes.fromhex(value)).decode() if key in ("traceId", "spanId")
            else value for key, value in members.items()}


records = []
for request in json.load(sys.stdin):
    tree = json.loads(request["body"], object_hook=with_base64_ids)
    (resource,) = json_format.ParseDict(tree, ExportLogsServiceRequest()).resource_logs
    records += [{"time": record.time_unix_nano, "name": record.event_name,
                 "severity": record.severity_number, "trace": record.trace_id.hex(),
                 "attributes": {each.key: getattr(each.value, each.value.WhichOneof("value"))
                                for each in record.attributes}}
                for record in resource.scope_logs[0].log_records]
json.dump(records, sys.stdout)
