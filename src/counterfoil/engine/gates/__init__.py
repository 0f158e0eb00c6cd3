"""What may hold a write back before its claim: a pause, a breaker and limits."""
