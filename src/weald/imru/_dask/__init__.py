"""The Dask engine. Only `engine` can be imported without Dask.

Dask finds the workers, watches them and carries the messages. A round is not a graph of tasks, which
the scheduler would have to place one by one. It is one call to one worker, which passes the input down
a tree of workers and reduces the outputs on their way back up.
"""
