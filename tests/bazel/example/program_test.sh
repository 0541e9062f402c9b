#!/bin/sh
# Checks a table that the build converted, and runs the program inside a test.
set -eu
program=$1 capture=$2 bottlenecks=$3
grep '<b>Map</b>' "$bottlenecks"
"$program" tools "$capture" | grep tf_data_bottleneck_analysis
