#!/bin/sh
# Builds an archive in dist/ for each OS/ARCH argument, and writes their checksums to dist/SHA256SUMS.
set -eu
cd "$(dirname "$0")/.."
version=$(git describe --tags --always --dirty)
rm -rf dist
mkdir -p dist/completions
for shell in bash zsh fish; do
  bin/proven completion $shell >dist/completions/proven.$shell
done
for platform in "$@"; do
  name=proven-$version-${platform%/*}-${platform#*/}
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -ldflags='-s -w' -o "dist/$name/" ./host/cmd/... ./plugins/...
  cp -R LICENSE README.md CHANGELOG.md docs schemas setups dist/completions "dist/$name/"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done
rm -r dist/completions
cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >SHA256SUMS
