"""The science: arrays and tables in, arrays and tables out. It knows no study, session or screen."""
