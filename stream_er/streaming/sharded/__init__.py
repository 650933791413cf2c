"""A sharded collection on Kafka. A consumer group shares its *roles*, the lead and the shards, among the workers."""
