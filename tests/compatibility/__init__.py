"""Programs and pickles made with a released version keep working."""
