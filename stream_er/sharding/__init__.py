"""One collection in several stores: a *lead*, and *shards* that share the records and their index between them.

The lead runs the engine and is the only one that decides anything. It keeps keys, links, entities, decisions and
models. A shard follows the lead's committed changes and answers its calls, and an answer depends on nothing else.
So a shard needs no fence, two copies of one do no harm, and a lost one is made again from its log.

This package knows nothing of Kafka, which carries the logs and the calls.
"""
