"""The chat engine, and the settings that choose its model and prompts."""
