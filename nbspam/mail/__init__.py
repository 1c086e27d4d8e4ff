"""Read the formats of mail: header fields, MIME parts, HTML, attachments and mbox files.

Start with `message.parse`, which decodes a message, and `parts.read`, which extracts its text.
"""
