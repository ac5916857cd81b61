"""A model as a JavaScript module or a web page."""
