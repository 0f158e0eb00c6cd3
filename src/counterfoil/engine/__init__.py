"""Claims, calls, records and recovers from evidence. Every external write passes through here."""
