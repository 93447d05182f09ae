"""Dealing a session's views into strands.

A way of dealing scores the sum of its moves: each view continues a strand or opens one, and each strand ends. A small
`network` scores a move by its `features`, which come from `counts` of what other sessions did. Where referrers are
followed, the log-probability of their `routes` is added. `beam` searches the ways, and all share the arrays of `state`.
"""
