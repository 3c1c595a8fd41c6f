# For Vector itself: any of its sources can take the place of this one.
sources:
  events:
    type: http_server
    address: 127.0.0.1:8080
    decoding:
      codec: json
sinks:
  to_gcp:
    type: vector
    inputs: [events]
    address: 127.0.0.1:6000
    acknowledgements:
      enabled: true
    request:
      concurrency: none # keeps order
