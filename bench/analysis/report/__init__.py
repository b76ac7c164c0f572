"""The results in words: tables, findings, the page and the terminal's text."""
