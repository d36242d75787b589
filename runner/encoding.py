"""Decodes the text files that users write: specs, sheets, sources and templates."""

# In order of preference. UTF-16 needs a byte order mark, and Latin-1 accepts what the others reject.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def decode_text(content: bytes) -> str:
    """The text of a file, without a byte order mark and with `\\n` at the end of each line."""
    from charset_normalizer import from_bytes

    # With so high a threshold, no encoding is rejected because the text that it gives looks unusual.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    best = min(matches, key=lambda match: [*_ENCODINGS, match.encoding].index(match.encoding))
    return str(best).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
