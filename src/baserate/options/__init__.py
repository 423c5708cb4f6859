"""Every option, declared once for Python, the command line and the config file.

This package imports only the standard library, which keeps `baserate --help` quick.
"""
