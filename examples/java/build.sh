#!/bin/sh
# Builds build/worker.jar with JDK 17 or later.
set -eu
cd "$(dirname "$0")"
rm -rf build
javac --release 17 -Xlint:all -Werror -d build/classes src/example/*.java
# A fixed date, so that the same code gives the same jar and an empty plan.
jar --create --file build/worker.jar --date 2000-01-01T00:00:00Z --no-manifest -C build/classes .
