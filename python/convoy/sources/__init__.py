"""The sources of `pack` that need Python. Each reader takes the options that it heeds out of the rest."""
