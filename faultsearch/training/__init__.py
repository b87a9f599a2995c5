"""Trains candidates on one worker. No Ray here."""
