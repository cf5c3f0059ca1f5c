#!/bin/sh
# Installs the test frameworks that the scripts in script/languages need into the directory $1.
# Python, Node.js, cargo and Maven must already be installed. Set PROVEN_TEST_TOOLS to $1.
set -eu
[ ! -e "$1/installed" ] || exit 0
mkdir -p "$1"
cp -R "$(dirname "$0")/pom.xml" "$(dirname "$0")/src" "$1"
cd "$1"
python3 -m pip install -q --upgrade --target pytest pytest pytest-xdist
npm install --silent --no-audit --no-fund --prefix . vitest@5 jest@30
mvn -B -q test -Dmaven.repo.local="$PWD/m2/repository"
touch installed
