"""The work that needs numpy: fitting a model, and scoring many messages. Start with `fitting`."""
