"""One module for each suite, with a `TITLE` and a list of `CASES`, each returning Markdown."""
