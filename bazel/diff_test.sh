#!/bin/sh
# diff_test.sh PROGRAM PERCENT BASE_FILE... -- NEW_FILE...
set -eu
program=$1
percent=$2
shift 2
mkdir "$TEST_TMPDIR/base" "$TEST_TMPDIR/new"
run=base
for file in "$@"; do
  if [ "$file" = -- ]; then
    run=new
  else
    ln -s "$PWD/$file" "$TEST_TMPDIR/$run/"
  fi
done
exec "$program" diff --fail-above "$percent" "$TEST_TMPDIR/base" "$TEST_TMPDIR/new"
