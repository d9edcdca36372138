"""Text moderation: detect bias in text, and rewrite it."""
