"""Models in the files of the Marian toolkit itself, such as Firefox's."""
