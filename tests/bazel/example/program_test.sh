#!/bin/sh
# Checks the tables that the build converted, and runs the program inside a test.
set -eu
program=$1 capture=$2 bottlenecks=$3 op=$4
grep BatchV2::Map "$op"
test "$(grep -c PyFunc "$op")" = 0
grep '<b>Map</b>' "$bottlenecks"
"$program" tools "$capture" | grep tf_data_bottleneck_analysis
