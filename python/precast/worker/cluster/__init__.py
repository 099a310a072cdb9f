"""`--executor ray`: runs jobs on nodes that share no files with the tool's machine.

On the tool's machine, `driver` gets batches from the tool, and `scheduler` spreads them over the
nodes. `sources` chooses the files that nodes are sent. `checker` accepts a node's reply only if the
job would have read the same here. On a node, `actor` unpacks Precast, and `node` runs the jobs.

A node keeps the project's files in a *mirror*: a folder with each file below its whole path. Which
files a job needs is known only once it has run. So a job that misses a file is simply run again,
after that file has been sent.
"""
