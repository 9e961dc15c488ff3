"""The command line: arguments in, library calls out. Commands import the library late, so that --help is quick."""
