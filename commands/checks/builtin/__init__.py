"""The checks that come with neutop. Each module is named in ``catalogue.MODULES``."""
