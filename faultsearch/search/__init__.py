"""The engine's core: from problems to packs of candidates, and from outcomes to the journal.

It knows no data, no model and no Ray.
"""
