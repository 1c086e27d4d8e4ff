"""The model file: its format, and saving it so that it is never seen half written."""
