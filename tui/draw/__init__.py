"""Pure functions from numbers, a width and a look to Rich text."""
