"""The sources of `pack` that need Python. Each reader takes out the options that it heeds."""
