"""Reads profiler captures and converts them by tool name."""
