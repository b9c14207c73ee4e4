"""The kinds of evidence. Each module's `clues` says what speaks for and against one change of one writer.

They are listed, and their clues are added up, in `matching/decide.py`.
"""
