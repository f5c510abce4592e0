"""Choose the stack for a request and a machine, starting at `stack.solve_stack`.

Nothing here opens a user's file or a connection: the constraints and the index are handed in.
"""
