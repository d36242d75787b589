"""Say in plain sentences what a planned case will do."""
