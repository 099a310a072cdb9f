"""`--executor ray`: compiles on nodes that share no files with the tool."""
