"""Real relays under faults, judged by a receiver's own ledger. docs/delivery.md has the method."""
