"""Terminal, Markdown and HTML views of a day's manifest."""
