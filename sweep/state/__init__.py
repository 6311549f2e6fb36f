"""Decides what state a run is in, and whether it must train. Nothing here reads or writes."""
