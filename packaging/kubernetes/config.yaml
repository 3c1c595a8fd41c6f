apiVersion: v1
kind: ConfigMap
metadata:
  name: vector-gcp
data:
  # The replicas are one consumer group, so each key is read by one of them at a time.
  vector.toml: |
    [sources.events]
    type = "kafka"
    bootstrap_servers = "kafka:9092"
    group_id = "vector-gcp"
    topics = ["events"]

    [sinks.to_gcp]
    type = "vector"
    inputs = ["events"]
    address = "127.0.0.1:6000"
    acknowledgements.enabled = true
    request.concurrency = "none"  # keeps order
  vector-gcp.toml: |
    api = { enabled = true, address = "0.0.0.0:8686" }

    [sources.from_vector]
    type = "vector"
    address = "127.0.0.1:6000"

    [sinks.pubsub]
    type = "gcp_pubsub"
    inputs = ["from_vector"]
    project = "my-project"
    topic = "events"
    ordering_key = "{{ message_key }}"
    encoding.codec = "raw_message"
    on_failure = "dead_letter"
    # Kafka's offset moves once an event is on this disk. If its partition then goes to another
    # replica, newer events can overtake it: remove the buffer if order must survive that.
    buffer = { type = "disk", max_size = 8_000_000_000 }

    [sinks.dead_letters]
    type = "file"
    inputs = ["pubsub.dead_letter"]
    path = "/var/lib/vector/dead-letters/%Y-%m-%d.ndjson"
    encoding.codec = "json"

    [sources.metrics]
    type = "internal_metrics"

    [sinks.prometheus]
    type = "prometheus_exporter"
    inputs = ["metrics"]
    address = "0.0.0.0:9598"
