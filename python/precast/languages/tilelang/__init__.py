"""TileLang programs: caught before TileLang compiles them, and lowered for a named target."""
