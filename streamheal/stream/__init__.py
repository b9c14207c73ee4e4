"""The Kafka loops, and the HTTP server that reports on them."""
