"""The converter under the module names that XProf uses."""
