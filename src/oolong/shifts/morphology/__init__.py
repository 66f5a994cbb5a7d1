"""Shifts that change what a word holds, after Ravfogel, Goldberg and Linzen (2019). All read dependency trees.

Start with `base`. Each other module has one shift.
"""
