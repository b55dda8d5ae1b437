"""Translation of the listener's pages through gettext catalogues."""
