"""One module per area of commands. A host calls the `install(host)` of each as it starts."""
