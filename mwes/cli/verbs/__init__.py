"""One module a verb, each with a `command`. A verb imports heavy libraries only when it runs."""
