"""Captures at fsspec addresses such as s3://. Local files never load any of this."""
