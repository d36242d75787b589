"""`specrun explain`: describe in plain sentences what a case will do."""
