"""`sweep watch`: the report page, served live."""
