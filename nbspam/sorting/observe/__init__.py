"""The first step of a run: look at the mailbox, and record facts. Nothing here decides anything.

renames    knows a mailbox and its folders again under other names
listing    finds the copies that have come, gone or been marked
arrivals   fetches the new copies, with `reader`
tracing    works out how each of them came to its folder
sent       reads the user's correspondents from Sent
facts      gathers what is known about a copy, for the planners
"""
