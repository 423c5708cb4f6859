"""The commands as functions. Each joins the packages below it, and assembles a report."""
