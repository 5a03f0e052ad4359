"""Past sessions: their records, their timelines, and what differs between two."""
