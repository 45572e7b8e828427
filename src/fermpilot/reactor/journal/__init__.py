"""The durable record of a live batch."""
