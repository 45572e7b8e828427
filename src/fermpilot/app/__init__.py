"""The local web app: pages that call the library and show its reports."""
