"""From a job to packs of candidates, and from their outcomes to the journal. No Ray here."""
