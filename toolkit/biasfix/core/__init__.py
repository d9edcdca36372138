"""What every other package needs: errors, files, records and the version."""
