"""Real relays under faults, judged by a receiver's own ledger. docs/chaos.md has the method."""
