"""The part of Clary that runs in a user's Python: capture, the reader of what it saved, and custom rules."""
