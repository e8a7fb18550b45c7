"""Reading a Kafka topic.

It is read in rounds. A round is a set of offsets from the ledger, fetched while the last one is consumed. Since offsets
are dealt and not partitions, any number of ranks get equal shares, and Kafka's own rebalancing plays no part.
"""
