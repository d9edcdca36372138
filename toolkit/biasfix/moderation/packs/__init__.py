"""Packs: trained adapters with their manifest, and the base models under them."""
