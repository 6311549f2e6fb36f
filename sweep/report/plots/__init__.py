"""Plotly figures as plain dictionaries, since Plotly's own objects take seconds to build and check."""
