"""What streamheal has rewritten, and how to take that back: history, holds, undo and redo."""
