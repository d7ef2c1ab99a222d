"""Constants, calls and control flow."""
